# The fleet, on a PostgreSQL and a Redis of your own. It needs the Secret `wavelease`, and images
# that your cluster can pull: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wavelease
resources: [namespace.yaml, coordinator.yaml, policy.yaml, worker.yaml, flower.yaml, network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: wavelease}
    includeTemplates: true
patches:
  - {path: every-pod.yaml, target: {kind: Deployment}}
images:
  - {name: wavelease, newTag: 0.1.0}
  - {name: wavelease-agents, newTag: 0.1.0}
