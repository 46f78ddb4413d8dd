# Prometheus alert rules for holdfast. They expect every node's port 6441 to be scraped under the job "holdfast".
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDaemonDown
        expr: up{job="holdfast"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The daemon on {{ $labels.instance }} does not answer. See "systemctl status holdfast" there.
      - alert: HoldfastProgramDown
        expr: holdfast_program_ready == 0 unless on (instance) holdfast_maintenance == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} is not ready. Run "holdfast doctor" there.'
      - alert: HoldfastProgramRestarting
        expr: increase(holdfast_program_restarts_total[30m]) > 4 unless on (instance) holdfast_maintenance == 1
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} keeps restarting. See "holdfast events" there.'
      - alert: HoldfastFault
        expr: holdfast_problem{severity="fault"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has the fault {{ $labels.id }}. "holdfast status" there says what to do.'
      - alert: HoldfastEtcdAlarm
        expr: max without (instance) (holdfast_etcd_alarm) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: etcd has a {{ $labels.alarm }} alarm, and takes no writes. See "holdfast status" on a server.
      - alert: HoldfastEtcdNearlyFull
        # The servers defragment at this size, and are given time to.
        expr: holdfast_etcd_size_bytes > 0.8 * holdfast_etcd_quota_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: etcd on {{ $labels.instance }} has used 80% of its quota. Delete what has grown, or raise quota-backend-bytes.
      - alert: HoldfastContainerLost
        expr: holdfast_lost_containers > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: containerd on {{ $labels.instance }} calls a dead container running. See "holdfast status" there.
      - alert: HoldfastConfigRejected
        expr: holdfast_config_valid == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} runs its last good config. "holdfast status" says what is wrong with the file.'
      - alert: HoldfastMemberDead
        # One alert for the cluster, by what most nodes see, so that a node that is cut off cannot raise it.
        expr: quantile without (instance) (0.5, holdfast_gossip_members{state="dead"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Gossip finds a node dead. See "holdfast members".
      - alert: HoldfastApiUnreachable
        expr: max without (server) (holdfast_balancer_server_ready) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} reaches no API server that is ready. Run "holdfast doctor" there.'
      - alert: HoldfastRolloutHalted
        expr: max without (instance) (holdfast_rollout_halted) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A failure has stopped the roll-out of {{ $labels.pool }}. See "holdfast rollout status".
      - alert: HoldfastNodeDegraded
        expr: max without (instance) (holdfast_rollout_degraded_nodes) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A node of {{ $labels.pool }} failed an update or has drifted. See "holdfast rollout status".
      - alert: HoldfastCertificateNotRenewed
        # Renewal is due at half life, so a quarter left means that it has long been failing, whatever the lifetime.
        expr: >-
          holdfast_certificate_expiry_timestamp_seconds{kind="leaf"} - time()
          < (holdfast_certificate_expiry_timestamp_seconds - holdfast_certificate_start_timestamp_seconds) / 4
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.certificate }} on {{ $labels.instance }} is not being renewed. See "holdfast certs list".'
      - alert: HoldfastAuthorityExpiring
        expr: min without (instance) (holdfast_certificate_expiry_timestamp_seconds{kind="authority"}) - time() < 365 * 86400
        labels: { severity: warning }
        annotations:
          summary: The authority {{ $labels.certificate }} expires within a year.
      - alert: HoldfastBackupFailing
        expr: holdfast_backup_failing == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Backups on {{ $labels.instance }} fail. See "holdfast events" there.
      - alert: HoldfastBackupOverdue
        expr: time() - holdfast_backup_last_success_timestamp_seconds > 2 * holdfast_backup_interval_seconds
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has missed two backups. Run "holdfast backup" there.'
      - alert: HoldfastBackupNotUploaded
        expr: time() - holdfast_backup_last_upload_timestamp_seconds > 2 * holdfast_backup_interval_seconds
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The store has no recent backup of {{ $labels.instance }}. Run "holdfast backup" there.
