# Prometheus rules. docs/monitoring.md says what to do about each alert, and which labels the series
# must have.
groups:
  - name: quorate-quorum
    rules:
      - alert: QuorateUnavailable
        expr: max by (namespace, quorate_cluster) (quorate_cluster_condition{type="Available", reason!~"Creating|Hibernated"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} serves no clients."
      # Uses the members' metrics, so that it also fires when the operator is down.
      - alert: QuorateNoLeader
        expr: |
          max by (namespace, quorate_cluster) (etcd_server_has_leader{quorate_member!=""}) == 0
          unless on (namespace, quorate_cluster) quorate_cluster_phase{phase=~"Creating|Hibernated"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} knows of a leader."
      - alert: QuorateFrequentElections
        expr: max by (namespace, quorate_cluster) (increase(etcd_server_leader_changes_seen_total{quorate_member!=""}[15m])) > 4
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} has changed its leader more than 4 times in 15 minutes."
      # By default a lost member is replaced after 5 minutes.
      - alert: QuorateMemberDown
        expr: |
          max by (namespace, quorate_cluster, quorate_member) (quorate_member_healthy) == 0
          unless on (namespace, quorate_cluster) quorate_cluster_phase{phase=~"Creating|Hibernated"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_member }} is down and has not been replaced."
      - alert: QuorateNotRedundant
        expr: max by (namespace, quorate_cluster) (quorate_cluster_condition{type="Redundant", reason!~"Creating|Hibernated|TooFewVoters|VotersDown"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} would lose its quorum if one node or zone failed."
      - alert: QuorateMembersDisagree
        expr: max by (namespace, quorate_cluster) (quorate_cluster_condition{type="MembershipVerified", reason!~"Creating|Hibernated|Verifying"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The members of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} do not confirm the expected membership."

  - name: quorate-standby
    rules:
      - alert: QuorateStandbyBehind
        expr: max by (namespace, quorate_cluster) (quorate_follow_lag_seconds{quorate_member!=""}) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The standby {{ $labels.namespace }}/{{ $labels.quorate_cluster }} is {{ $value | humanizeDuration }} behind its source."
      - alert: QuorateFollowingFails
        expr: |
          max by (namespace, quorate_cluster) (
            quorate_follow_failing{quorate_member!=""} * quorate_follow_standby{quorate_member!=""}
          ) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The standby {{ $labels.namespace }}/{{ $labels.quorate_cluster }} cannot follow its source."
      - alert: QuorateOldSourceUnfenced
        expr: max by (namespace, quorate_cluster) (quorate_follow_source_unfenced{quorate_member!=""}) == 1
        labels: {severity: critical}
        annotations:
          summary: "The cluster that {{ $labels.namespace }}/{{ $labels.quorate_cluster }} has replaced can take writes again."

  - name: quorate-storage
    rules:
      - alert: QuorateQuotaNearlyFull
        expr: |
          max by (namespace, quorate_cluster) (
            etcd_mvcc_db_total_size_in_use_in_bytes{quorate_member!=""} / etcd_server_quota_backend_bytes{quorate_member!=""}
          ) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} uses {{ $value | humanizePercentage }} of its quota."
      - alert: QuorateOutOfSpace
        expr: max by (namespace, quorate_cluster) (quorate_alarm{type="NOSPACE", quorate_member!=""}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} has reached its quota or filled a disk, and refuses new data."
      - alert: QuorateCorruption
        expr: max by (namespace, quorate_cluster) (quorate_alarm{type="CORRUPT", quorate_member!=""}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The members of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} hold different data."
      - alert: QuorateVolumeNearlyFull
        expr: |
          min by (namespace, quorate_cluster, quorate_member) (
            quorate_volume_available_bytes{quorate_member!=""} / quorate_volume_size_bytes{quorate_member!=""}
          ) < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the volume of {{ $labels.namespace }}/{{ $labels.quorate_member }} is free."
      # The histogram counts only finished syncs, so it does not change while a sync hangs.
      - alert: QuorateSlowDisk
        expr: |
          histogram_quantile(0.99, sum by (namespace, quorate_cluster, quorate_member, le) (
            rate(etcd_disk_wal_fsync_duration_seconds_bucket{quorate_member!=""}[5m])
          )) > 0.25
          or max by (namespace, quorate_cluster, quorate_member) (quorate_disk_write_pending_seconds{quorate_member!=""}) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes to the disk of {{ $labels.namespace }}/{{ $labels.quorate_member }} take over 250 ms."
      - alert: QuorateBackupNotRestorable
        expr: max by (namespace, quorate_cluster) (quorate_backup_verify_failing) == 1
        labels: {severity: critical}
        annotations:
          summary: "The test restore of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} failed. The condition BackupVerified says why."
      - alert: QuorateBackupNotTested
        expr: max by (namespace, quorate_cluster) (quorate_backup_verify_due) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The test restore of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} is overdue."
      - alert: QuorateAuditLinesLost
        expr: sum by (namespace, quorate_cluster, quorate_member) (increase(quorate_audit_lines_lost_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit log of {{ $labels.namespace }}/{{ $labels.quorate_member }} lacks lines."
      - alert: QuorateSlowRequests
        expr: |
          histogram_quantile(0.99, sum by (namespace, quorate_cluster, grpc_method, le) (
            rate(grpc_server_handling_seconds_bucket{quorate_member!="", grpc_method=~"Range|Put|DeleteRange|Txn"}[5m])
          )) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred {{ $labels.grpc_method }} requests to {{ $labels.namespace }}/{{ $labels.quorate_cluster }} takes over 500 ms."
      - alert: QuorateDiskStalled
        expr: max by (namespace, quorate_cluster, quorate_member) (quorate_disk_stalled{quorate_member!=""}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A write to the disk of {{ $labels.namespace }}/{{ $labels.quorate_member }} hangs, so that member serves no clients or peers."
      - alert: QuorateClaimKept
        expr: max by (namespace, quorate_cluster) (quorate_cluster_kept_claims) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A kept PVC of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} may hold acknowledged writes that the cluster lacks."

  - name: quorate-backups
    rules:
      - alert: QuorateBackupBehind
        expr: max by (namespace, quorate_cluster) (quorate_backup_behind_seconds) > 900
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The backup of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} lacks the last {{ $value | humanizeDuration }} of changes."
      - alert: QuorateBackupFailing
        expr: max by (namespace, quorate_cluster) (quorate_backup_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} cannot write to its backup bucket."
      - alert: QuorateSnapshotOld
        expr: time() - max by (namespace, quorate_cluster) (quorate_backup_last_snapshot_timestamp_seconds > 0) > 2 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The newest snapshot of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} is over two days old."

  - name: quorate-certificates
    rules:
      - alert: QuorateCertificateOverdue
        expr: |
          min by (namespace, quorate_cluster, secret) (quorate_certificate_overdue_timestamp_seconds) < time()
          unless on (namespace, quorate_cluster) quorate_cluster_phase{phase=~"Creating|Hibernated"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A certificate in the Secret {{ $labels.namespace }}/{{ $labels.secret }} should have been renewed."
      # A certificate that lasts only hours is always about to expire, so its renewal must also be
      # overdue.
      - alert: QuorateCertificateExpiring
        expr: |
          min by (namespace, quorate_cluster, secret) (quorate_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
          and min by (namespace, quorate_cluster, secret) (quorate_certificate_overdue_timestamp_seconds) < time()
          unless on (namespace, quorate_cluster) quorate_cluster_phase{phase=~"Creating|Hibernated"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A certificate in the Secret {{ $labels.namespace }}/{{ $labels.secret }} expires within three days, or has expired."

  - name: quorate-operator
    rules:
      # An operation survives hibernation, and gets another 30 minutes after it. The phase cannot be
      # used here, because during a recovery it is Recovering even while the cluster is hibernated.
      - alert: QuorateOperationStuck
        expr: |
          time() - max by (namespace, quorate_cluster, kind) (quorate_cluster_operation_start_timestamp_seconds) > 1800
          unless on (namespace, quorate_cluster) count_over_time(quorate_cluster_condition{reason="Hibernated"}[30m])
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} of {{ $labels.namespace }}/{{ $labels.quorate_cluster }} has taken over 30 minutes."
      - alert: QuorateNotReady
        expr: |
          max by (namespace, quorate_cluster) (quorate_cluster_condition{type="Ready", reason!="Hibernated"}) == 0
          unless on (namespace, quorate_cluster) quorate_cluster_operation_start_timestamp_seconds
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.quorate_cluster }} does not match its spec, and no operation is in progress."
      - alert: QuorateAccessNotReady
        expr: |
          max by (namespace, quorate_cluster, kind, name) (quorate_resource_ready{kind=~"QuorateUser|QuorateRole|QuorateQuota"}) == 0
          unless on (namespace, quorate_cluster) quorate_cluster_phase{phase=~"Creating|Hibernated|Standby"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} does not match its spec."
      - alert: QuorateClusterUnobserved
        expr: max by (namespace, quorate_cluster) (quorate_cluster_unobserved_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The operator cannot read {{ $labels.namespace }}/{{ $labels.quorate_cluster }}, so its status and other alerts are out of date."
      - alert: QuorateOperatorDown
        expr: |
          (max by (namespace) (up{job="quorate-operator"}) unless max by (namespace) (quorate_operator_leader) == 1)
          or absent(up{job="quorate-operator"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator is active. Clusters keep serving, but are not repaired.
      - alert: QuorateOperatorCannotWatch
        expr: sum by (namespace, kind) (increase(quorate_operator_watch_errors_total[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The operator cannot watch the kind {{ $labels.kind }}."
      # 404 and 409 are normal responses.
      - alert: QuorateOperatorRequestsFailing
        expr: |
          sum by (namespace) (rate(quorate_operator_api_requests_total{code=~"2..|404|409"}[5m]))
          / sum by (namespace) (rate(quorate_operator_api_requests_total[5m])) < 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the operator's requests to Kubernetes succeed."
