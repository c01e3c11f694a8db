apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: coordinator}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: coordinator}
      containers:
        - name: part
          image: wavelease
          args: [serve, --host=0.0.0.0, --port=8000, --metrics-port=9100]
          # Replicas share no disk, so files are off until the Secret names a bucket.
          envFrom:
            - configMapRef: {name: no-files}
            - secretRef: {name: wavelease-files, optional: true}
          env:
            - name: WAVELEASE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_DATABASE_URL}}
            - name: WAVELEASE_REDIS_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_REDIS_URL}}
            - name: WAVELEASE_GIT_CREDENTIALS
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_GIT_CREDENTIALS, optional: true}}
            - name: WAVELEASE_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_ADMIN_TOKEN}}
            - name: WAVELEASE_WORKER_TOKEN
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_WORKER_TOKEN}}
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9100}
          # It migrates the database before it answers.
          startupProbe:
            httpGet: {path: /readyz, port: 8000}
            periodSeconds: 2
            failureThreshold: 300
          # Not /readyz. Heartbeats need no Redis, and must get through while that is away.
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: 8000}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}  # Until the Service has stopped sending to it.
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: no-files
data:
  WAVELEASE_FILES: "off"
---
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: {app.kubernetes.io/component: coordinator}
  ports:
    - {name: http, port: 8000}
    - {name: metrics, port: 9100}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
