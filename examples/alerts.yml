# Prometheus rules to start from. Every coordinator gives the same figures, hence `max`.
groups:
  - name: wavelease
    rules:
      - alert: WaveleaseDown
        expr: absent(wavelease_ready) or max(wavelease_ready) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No coordinator answers, or none reaches both the database and Redis.

      - alert: WaveleasePolicyWorkerBehind
        expr: max by (tenant) (wavelease_policy_lag_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Nothing lands and no answer takes effect. Is a policy worker running?

      - alert: WaveleaseQueueUnserved
        expr: >-
          max by (tenant, queue) (wavelease_backlog_tasks) > 0
          and max by (tenant, queue) (wavelease_worker_slots) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Tasks wait on queue {{ $labels.queue }}, and no worker takes them.

      - alert: WaveleaseAttemptsLost
        expr: max by (tenant) (wavelease_recent_attempts{outcome="lost"}) > 5
        labels: {severity: ticket}
        annotations:
          summary: Workers are dying, or are cut off from the coordinators.

      - alert: WaveleaseLongLeaseWait
        expr: max by (tenant) (wavelease_lease_wait_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: A task has waited an hour for its paths. `wavelease leases` says for whom.

      - alert: WaveleaseHeldUp
        expr: max by (tenant) (wavelease_held_up_seconds) > 600
        labels: {severity: ticket}
        annotations:
          summary: A remote or a receiver has held up work for 10 minutes. `wavelease doctor` says which.

      - alert: WaveleaseDecisionWaiting
        expr: >-
          max by (tenant) (wavelease_open_decisions{severity="high"}) > 0
          or max by (tenant) (wavelease_overdue_decisions) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Work waits for a person. `wavelease board` says what for.

      - alert: WaveleaseSpendingFast
        expr: max by (tenant) (delta(wavelease_month_spend_dollars[1h])) > 100
        labels: {severity: ticket}
        annotations:
          summary: More than $100 was spent in an hour.
