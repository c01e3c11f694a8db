# docker build --target wavelease -t wavelease .        the coordinator, the policy worker, Flower
# docker build --target agents -t wavelease-agents .    agent workers: with the agent CLIs too

FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
WORKDIR /src
COPY . .
RUN uv venv /opt/wavelease \
 && uv pip install --python /opt/wavelease --compile-bytecode --constraint requirements.lock '.[extraction,otel]'

FROM node:20-bookworm-slim AS clis
WORKDIR /opt/agents
# The versions that the tests run.
COPY tests/agents/package.json tests/agents/package-lock.json ./
RUN npm install --no-audit --no-fund

FROM python:3.11-slim-bookworm AS wavelease
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /home/wavelease --create-home wavelease \
 && install --directory --owner wavelease --group wavelease /data
COPY --from=build /opt/wavelease /opt/wavelease
ENV PATH=/opt/wavelease/bin:$PATH HOME=/home/wavelease WAVELEASE_HOME=/data WAVELEASE_LOG_FORMAT=json
USER 10001
WORKDIR /data
ENTRYPOINT ["tini", "--", "wavelease"]

FROM wavelease AS agents
USER root
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap curl ripgrep \
 && rm -rf /var/lib/apt/lists/*
COPY --from=clis /usr/local /opt/node
COPY --from=clis /opt/agents /opt/agents
ENV PATH=$PATH:/opt/node/bin:/opt/agents/node_modules/.bin
USER 10001
CMD ["worker"]
