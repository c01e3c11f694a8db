# The fleet, with KEDA 2.14 or later setting the number of workers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wavelease
resources: [../../base, scaling.yaml]
patches:
  - target: {kind: Deployment, name: worker}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
