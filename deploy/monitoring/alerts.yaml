# Prometheus alert rules. A cluster is told from another by its `namespace` and `job` labels.
groups:
  - name: tassel
    rules:
      - alert: TasselDown
        expr: absent(tassel_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No Tassel node is ready.'
      - alert: TasselPartitionsUnowned
        expr: sum by (namespace, job) (tassel_partitions_owned) < max by (namespace, job) (tassel_partitions)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Some partitions have no owner that reports, so their instances may stand still.'
      - alert: TasselNodeNotReady
        expr: tassel_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is not ready. Its /readyz says why.'
      - alert: TasselLeaseMissing
        expr: tassel_lease_held == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has no lease. While etcd is down, no failed node is replaced.'
      - alert: TasselLanesReloading
        expr: increase(tassel_lane_reloads_total[10m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Commits keep failing on {{ $labels.instance }}. Its log says why.'
      - alert: TasselCommitsSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, le) (rate(tassel_commit_duration_seconds_bucket{kind="group"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The store takes more than 0.5 s over one commit in a hundred.'
      - alert: TasselCallsFailing
        expr: |
          sum by (namespace, job) (rate(tassel_calls_total{code=~"UNAVAILABLE|INTERNAL|RESOURCE_EXHAUSTED"}[5m]))
            / sum by (namespace, job) (rate(tassel_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'More than 5% of calls fail or meet a limit.'
      - alert: TasselTaskWithoutWorker
        expr: |
          sum by (namespace, job, task) (tassel_tasks_waiting) > 0
            unless sum by (namespace, job, task) (tassel_worker_slots) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'No worker serves {{ $labels.task }}, and tasks wait for one.'
      - alert: TasselBacklogOld
        expr: max by (namespace, job, task) (tassel_task_wait_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.task }} task has waited more than 5 minutes for a worker.'
      - alert: TasselTimersLate
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, le) (rate(tassel_timer_lateness_seconds_bucket[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'One timer in a hundred is more than 10 s late.'
      - alert: TasselIncidents
        expr: max by (namespace, job, workflow) (tassel_instances_in_incident) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Instances of {{ $labels.workflow }} wait for an operator: see `tassel list --status incident`.'
