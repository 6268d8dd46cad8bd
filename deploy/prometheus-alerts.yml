# Alert rules for Troupe. They expect each cluster to be one scrape job, and
# TroupeNodeUnreachable expects that job's name to start with "troupe".
groups:
  - name: troupe
    rules:
      - alert: TroupePartitionsOffline
        expr: max by (job) (troupe_partitions_offline) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have no leader, and can be neither read nor written."
      - alert: TroupeNoController
        expr: sum by (job) (troupe_controller_active) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The controller has no leader. Bring back a majority of its voters."
      - alert: TroupeUnderMinISR
        expr: sum by (job) (troupe_partitions_under_min_isr) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have too few replicas in sync to take writes."
      - alert: TroupeDiskAlmostFull
        expr: troupe_disk_free_bytes / troupe_disk_size_bytes < 0.05
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free."
      - alert: TroupeDiskFilling
        expr: troupe_disk_free_bytes / troupe_disk_size_bytes < 0.3 and predict_linear(troupe_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within six hours."
      - alert: TroupeNodeUnreachable
        expr: up{job=~"troupe.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: TroupeNodeDown
        expr: max by (job) (troupe_nodes{state="down"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The controller counts {{ $value }} nodes as down."
      - alert: TroupeUnderReplicated
        expr: sum by (job) (troupe_partitions_under_replicated) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions are under-replicated."
      - alert: TroupeConsumerFallingBehind
        expr: >-
          max by (job, messaging_consumer_group_name) (troupe_consumer_lag) > 100000
          and max by (job, messaging_consumer_group_name) (deriv(troupe_consumer_lag[10m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.messaging_consumer_group_name }} is {{ $value | humanize }} records behind, and losing ground."
      - alert: TroupeTransactionStuck
        expr: troupe_transactions_oldest_seconds > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A transaction on {{ $labels.instance }} has held back read_committed consumers for {{ $value | humanizeDuration }}."
      - alert: TroupeActorsRestarting
        expr: increase(troupe_actor_restarts_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.actor }} actor on {{ $labels.instance }} has failed. The console's Actors page says why."
