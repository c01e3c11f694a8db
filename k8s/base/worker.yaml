apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 120  # The drain, and time to save.
      containers:
        - name: part
          image: wavelease-agents
          args: [worker, --slots=4]
          env:
            - {name: WAVELEASE_URL, value: "http://coordinator:8000"}
            - {name: WAVELEASE_DRAIN_GRACE, value: 60s}
            - name: WAVELEASE_TOKEN
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_WORKER_TOKEN}}
            - name: WAVELEASE_REDIS_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_REDIS_URL}}
            - name: WAVELEASE_GIT_CREDENTIALS
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_GIT_CREDENTIALS, optional: true}}
          # The models' keys, and the secrets that plans may name.
          envFrom:
            - secretRef: {name: wavelease-agents, optional: true}
          readinessProbe: &alive
            exec: {command: [sh, -c, "find /data/alive -mmin -1 | grep -q ."]}
            timeoutSeconds: 5
          livenessProbe: {<<: *alive, initialDelaySeconds: 60}
          # For four agents and what they build. Size it to your projects.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 25%
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
