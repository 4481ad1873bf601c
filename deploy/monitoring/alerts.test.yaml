# For `promtool test rules`: each alert fires on series that show its trouble, and not on healthy ones.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tassel_ready{job="sick"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: TasselDown, eval_time: 20m}
      - alertname: TasselDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'No Tassel node is ready.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_partitions{job="sick"}', values: 256x40}
      - {series: 'tassel_partitions_owned{job="sick", instance="a"}', values: 128x40}
      - {series: 'tassel_partitions_owned{job="sick", instance="b"}', values: 0x40}
      - {series: 'tassel_partitions{job="well"}', values: 256x40}
      - {series: 'tassel_partitions_owned{job="well", instance="a"}', values: 128x40}
      - {series: 'tassel_partitions_owned{job="well", instance="b"}', values: 128x40}
    alert_rule_test:
      - alertname: TasselPartitionsUnowned
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: sick}
            exp_annotations: {summary: 'Some partitions have no owner that reports, so their instances may stand still.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_ready{job="sick", instance="a"}', values: 0x40}
      - {series: 'tassel_ready{job="well", instance="a"}', values: 1x40}
    alert_rule_test:
      - alertname: TasselNodeNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, instance: a}
            exp_annotations: {summary: 'a is not ready. Its /readyz says why.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_lease_held{job="sick", instance="a"}', values: 0x40}
      - {series: 'tassel_lease_held{job="well", instance="a"}', values: 1x40}
    alert_rule_test:
      - alertname: TasselLeaseMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, instance: a}
            exp_annotations: {summary: 'a has no lease. While etcd is down, no failed node is replaced.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_lane_reloads_total{job="sick", instance="a"}', values: 0+2x40}
      - {series: 'tassel_lane_reloads_total{job="well", instance="a"}', values: 0x24 3x15}
    alert_rule_test:
      - alertname: TasselLanesReloading
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, instance: a}
            exp_annotations: {summary: 'Commits keep failing on a. Its log says why.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_commit_duration_seconds_bucket{job="sick", kind="group", le="0.256"}', values: 0+50x40}
      - {series: 'tassel_commit_duration_seconds_bucket{job="sick", kind="group", le="1.024"}', values: 0+100x40}
      - {series: 'tassel_commit_duration_seconds_bucket{job="sick", kind="group", le="+Inf"}', values: 0+100x40}
      - {series: 'tassel_commit_duration_seconds_bucket{job="well", kind="group", le="0.256"}', values: 0+100x40}
      - {series: 'tassel_commit_duration_seconds_bucket{job="well", kind="group", le="1.024"}', values: 0+100x40}
      - {series: 'tassel_commit_duration_seconds_bucket{job="well", kind="group", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - alertname: TasselCommitsSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick}
            exp_annotations: {summary: 'The store takes more than 0.5 s over one commit in a hundred.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_calls_total{job="sick", code="NOT_FOUND"}', values: 0+90x40}
      - {series: 'tassel_calls_total{job="sick", code="UNAVAILABLE"}', values: 0+10x40}
      - {series: 'tassel_calls_total{job="well", code="NOT_FOUND"}', values: 0+90x40}
      - {series: 'tassel_calls_total{job="well", code="UNAVAILABLE"}', values: 0+1x40}
    alert_rule_test:
      - alertname: TasselCallsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: sick}
            exp_annotations: {summary: 'More than 5% of calls fail or meet a limit.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_tasks_waiting{job="sick", instance="a", task="charge"}', values: 3x40}
      - {series: 'tassel_worker_slots{job="sick", instance="a", task="charge"}', values: 0x40}
      - {series: 'tassel_worker_slots{job="sick", instance="b", task="charge"}', values: 0x40}
      - {series: 'tassel_tasks_waiting{job="well", instance="a", task="charge"}', values: 3x40}
      - {series: 'tassel_worker_slots{job="well", instance="a", task="charge"}', values: 0x40}
      - {series: 'tassel_worker_slots{job="well", instance="b", task="charge"}', values: 8x40}
    alert_rule_test:
      - alertname: TasselTaskWithoutWorker
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, task: charge}
            exp_annotations: {summary: 'No worker serves charge, and tasks wait for one.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_task_wait_seconds{job="sick", task="charge"}', values: 0+60x40}
      - {series: 'tassel_task_wait_seconds{job="well", task="charge"}', values: 20x40}
    alert_rule_test:
      - alertname: TasselBacklogOld
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, task: charge}
            exp_annotations: {summary: 'A charge task has waited more than 5 minutes for a worker.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_timer_lateness_seconds_bucket{job="sick", le="8.192"}', values: 0+50x40}
      - {series: 'tassel_timer_lateness_seconds_bucket{job="sick", le="16.384"}', values: 0+100x40}
      - {series: 'tassel_timer_lateness_seconds_bucket{job="sick", le="+Inf"}', values: 0+100x40}
      - {series: 'tassel_timer_lateness_seconds_bucket{job="well", le="8.192"}', values: 0+100x40}
      - {series: 'tassel_timer_lateness_seconds_bucket{job="well", le="16.384"}', values: 0+100x40}
      - {series: 'tassel_timer_lateness_seconds_bucket{job="well", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - alertname: TasselTimersLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick}
            exp_annotations: {summary: 'One timer in a hundred is more than 10 s late.'}
  - interval: 1m
    input_series:
      - {series: 'tassel_instances_in_incident{job="sick", workflow="order"}', values: 2x40}
      - {series: 'tassel_instances_in_incident{job="well", workflow="order"}', values: _x27 2 stale}
    alert_rule_test:
      - alertname: TasselIncidents
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: sick, workflow: order}
            exp_annotations: {summary: 'Instances of order wait for an operator: see `tassel list --status incident`.'}
