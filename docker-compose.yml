# A fleet on one machine:  ./dev secrets > .env && docker compose up --build --detach
# docs/deploying.md has the rest.
name: wavelease

# No `image`: builds run side by side, and fail if two give the same name.
x-part: &part
  build: {context: ., target: wavelease}
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-redis: &redis
  WAVELEASE_REDIS_URL: ${WAVELEASE_REDIS_URL:?run ./dev secrets > .env}
x-database: &database
  WAVELEASE_DATABASE_URL: ${WAVELEASE_DATABASE_URL:?run ./dev secrets > .env}
x-optional: &optional
  WAVELEASE_GIT_CREDENTIALS: ${WAVELEASE_GIT_CREDENTIALS:-}
  WAVELEASE_RETENTION: ${WAVELEASE_RETENTION:-}
  WAVELEASE_PUBLIC_URL: ${WAVELEASE_PUBLIC_URL:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-probe: &probe
  interval: 5s
  start_period: 30s
x-alive: &alive
  <<: *probe
  test: [CMD-SHELL, "find /data/alive -mmin -1 | grep -q ."]

services:
  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: wavelease
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./dev secrets > .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [data]
    healthcheck: {<<: *probe, test: [CMD, pg_isready, --host=127.0.0.1, --username=wavelease]}

  # It keeps nothing on disk: all that it holds is rebuilt from SQL.
  redis:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    user: "999"
    command: [sh, -c, 'exec valkey-server --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./dev secrets > .env}
    networks: [fleet]
    healthcheck: {<<: *probe, test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]}

  migrate:
    <<: *part
    restart: "no"
    command: [db, upgrade]
    environment: *database
    volumes: ["backups:/data"]
    networks: [data]
    depends_on:
      postgres: {condition: service_healthy}

  coordinator:
    <<: *part
    command: [serve, --host=0.0.0.0, --port=8000, --metrics-port=9100]
    environment:
      <<: [*database, *redis, *optional]
      WAVELEASE_ADMIN_TOKEN: ${WAVELEASE_ADMIN_TOKEN:?run ./dev secrets > .env}
      WAVELEASE_WORKER_TOKEN: ${WAVELEASE_WORKER_TOKEN:?run ./dev secrets > .env}
      WAVELEASE_FLOWER_URL: ${WAVELEASE_FLOWER_URL:-http://127.0.0.1:5555}
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:9100:9100"]
    volumes: ["files:/data"]
    networks: [data, fleet]
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    depends_on: &stores
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}

  policy:
    <<: *part
    command: [policy]
    environment:
      <<: [*database, *redis, *optional]
      WAVELEASE_FORGES: ${WAVELEASE_FORGES:-}
      WAVELEASE_FILES: /coordinator/files  # For the screenshots in pull requests.
    volumes: ["policy:/data", "files:/coordinator:ro"]
    networks: [data, fleet]
    healthcheck: *alive
    depends_on: *stores

  # Not on the database's network. More of them:  docker compose up --detach --scale worker=8
  worker:
    <<: *part
    build: {context: ., target: agents}
    command: [worker, --slots=4]
    scale: 2
    environment:
      <<: [*redis, *optional]
      WAVELEASE_URL: http://coordinator:8000
      WAVELEASE_TOKEN: ${WAVELEASE_WORKER_TOKEN:?run ./dev secrets > .env}
      WAVELEASE_DRAIN_GRACE: 60s
    env_file: [{path: agents.env, required: false}]
    stop_grace_period: 120s  # The drain, and time to save.
    volumes: [/data]
    networks: [fleet]
    healthcheck: *alive
    depends_on:
      coordinator: {condition: service_healthy}

  flower:
    <<: *part
    command: [flower, --host=0.0.0.0, --port=5555]
    environment:
      <<: *redis
      WAVELEASE_FLOWER_AUTH: ${WAVELEASE_FLOWER_AUTH:?run ./dev secrets > .env}
    ports: ["127.0.0.1:5555:5555"]
    volumes: ["flower:/data"]
    networks: [fleet]
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]
    depends_on:
      redis: {condition: service_healthy}

networks:
  data: {internal: true}
  fleet: {}

volumes:
  postgres: {}
  backups: {}
  files: {}
  policy: {}
  flower: {}
