apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: policy}
  template:
    metadata:
      labels: {app.kubernetes.io/component: policy}
    spec:
      containers:
        - name: part
          image: wavelease
          args: [policy]
          env:
            - name: WAVELEASE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_DATABASE_URL}}
            - name: WAVELEASE_REDIS_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_REDIS_URL}}
            - name: WAVELEASE_FORGES
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_FORGES, optional: true}}
            - name: WAVELEASE_GIT_CREDENTIALS
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_GIT_CREDENTIALS, optional: true}}
          readinessProbe: &alive
            exec: {command: [sh, -c, "find /data/alive -mmin -1 | grep -q ."]}
            timeoutSeconds: 5
          livenessProbe: {<<: *alive, initialDelaySeconds: 600}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: policy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: policy}
