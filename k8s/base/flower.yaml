apiVersion: apps/v1
kind: Deployment
metadata:
  name: flower
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: flower}
  template:
    metadata:
      labels: {app.kubernetes.io/component: flower}
    spec:
      containers:
        - name: part
          image: wavelease
          args: [flower, --host=0.0.0.0, --port=5555]
          env:
            - name: WAVELEASE_REDIS_URL
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_REDIS_URL}}
            - name: WAVELEASE_FLOWER_AUTH
              valueFrom: {secretKeyRef: {name: wavelease, key: WAVELEASE_FLOWER_AUTH}}
          ports:
            - {name: http, containerPort: 5555}
          readinessProbe:
            httpGet: {path: /healthcheck, port: 5555}
          livenessProbe:
            httpGet: {path: /healthcheck, port: 5555}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: flower
spec:
  selector: {app.kubernetes.io/component: flower}
  ports:
    - {name: http, port: 5555}
