# The fleet with its own PostgreSQL and Redis, one pod of each, to try it out:
#   ./dev secrets > k8s/overlays/trial/secrets.env && kubectl apply -k k8s/overlays/trial
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wavelease
resources: [../../base, postgres.yaml, redis.yaml]
secretGenerator:
  - {name: wavelease, envs: [secrets.env]}
