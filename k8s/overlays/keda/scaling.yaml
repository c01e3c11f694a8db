apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 25
  pollingInterval: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The pod that goes may be a busy one, and its tasks then start again elsewhere.
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    # Ready plus running, from SQL. A queue's length would miss both the backlog and what runs.
    - type: metrics-api
      metadata:
        url: http://coordinator.wavelease:9100/metrics
        format: prometheus
        valueLocation: wavelease_wanted_slots{queue="default",tenant="default"}
        targetValue: "4"  # A worker's --slots.
