apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nothing-in-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
    # Metrics need no token, so they are for other namespaces: Prometheus's, and KEDA's.
    - ports: [{port: 9100}]
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [wavelease]}
---
# Agents run here. The database's port is not among these, wherever the database is.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: worker}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    - ports: [{port: 8000}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: coordinator}
    # Redis, with TLS, and Sentinel.
    - ports: [{port: 6379}, {port: 6380}, {port: 26379}]
    # Git remotes, models and package registries; but not the cloud's own metadata service.
    - ports: [{port: 443}, {port: 80}, {port: 22}]
      to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
