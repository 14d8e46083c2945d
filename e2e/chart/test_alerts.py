"""The alert rules under promtool: each problem fires its own alerts and no others."""

import re
import subprocess

import pytest
import yaml

from e2e.chart.files import ALERTS, alert_rules
from e2e.harness.lab import ROOT

MINUTES = 45
DAY = 86400
CLUSTER = 'namespace="shop", quorate_cluster="demo"'
OPERATOR = 'namespace="system", job="quorate-operator"'


def of_cluster(name, labels=""):
    return f"{name}{{{CLUSTER}, {labels}}}"


def of_member(name, labels="", member="demo-1"):
    return of_cluster(name, f'quorate_member="{member}", {labels}')


def of_operator(name, labels=""):
    return f"{name}{{{OPERATOR}, {labels}}}"


def condition(kind, reason, value):
    series = of_cluster("quorate_cluster_condition", f'type="{kind}", reason="{reason}"')
    return {kind: (series, value)}


def phase(name):
    return {"phase": (of_cluster("quorate_cluster_phase", f'phase="{name}"'), 1)}


def rising(each_minute):
    return f"0+{each_minute}x{MINUTES}"


SYNCS = "etcd_disk_wal_fsync_duration_seconds_bucket"
CALLS = "grpc_server_handling_seconds_bucket"
REQUESTS = "quorate_operator_api_requests_total"
OPERATION = of_cluster("quorate_cluster_operation_start_timestamp_seconds", 'kind="Grow"')

# Keyed by a name that only this test uses: a series, and its value or its values in promtool's
# notation. promtool's clock starts at 0.
HEALTHY = {
    **phase("Healthy"),
    **condition("Ready", "Healthy", 1),
    **condition("Available", "QuorumServes", 1),
    **condition("MembershipVerified", "Verified", 1),
    **condition("Redundant", "VotersApart", 1),
    "healthy": (of_member("quorate_member_healthy"), 1),
    "has_leader": (of_member("etcd_server_has_leader"), 1),
    "other_has_leader": (of_member("etcd_server_has_leader", member="demo-2"), 1),
    "elections": (of_member("etcd_server_leader_changes_seen_total"), rising(0.2)),
    "used": (of_member("etcd_mvcc_db_total_size_in_use_in_bytes"), 79),
    "quota": (of_member("etcd_server_quota_backend_bytes"), 100),
    "no_space": (of_member("quorate_alarm", 'type="NOSPACE"'), 0),
    "corrupt": (of_member("quorate_alarm", 'type="CORRUPT"'), 0),
    "free": (of_member("quorate_volume_available_bytes"), 16),
    "size": (of_member("quorate_volume_size_bytes"), 100),
    "quick_puts": (of_member(CALLS, 'grpc_method="Put", le="0.25"'), rising(995)),
    "puts": (of_member(CALLS, 'grpc_method="Put", le="1"'), rising(1000)),
    "all_puts": (of_member(CALLS, 'grpc_method="Put", le="+Inf"'), rising(1000)),
    "unrestorable": (of_member("quorate_backup_verify_failing"), 0),
    "test_due": (of_member("quorate_backup_verify_due"), 0),
    "audit_lost": (of_member("quorate_audit_lines_lost_total"), 4),
    "quick_syncs": (of_member(SYNCS, 'le="0.128"'), rising(995)),
    "syncs": (of_member(SYNCS, 'le="1.024"'), rising(1000)),
    "all_syncs": (of_member(SYNCS, 'le="+Inf"'), rising(1000)),
    "pending": (of_member("quorate_disk_write_pending_seconds"), 0.01),
    "stalled": (of_member("quorate_disk_stalled"), 0),
    "kept": (of_cluster("quorate_cluster_kept_claims"), 0),
    "behind": (of_member("quorate_backup_behind_seconds"), 2),
    "failing": (of_member("quorate_backup_failing"), 0),
    "snapshot": (of_member("quorate_backup_last_snapshot_timestamp_seconds"), 1),
    "follows": (of_member("quorate_follow_standby"), 1),
    "lag": (of_member("quorate_follow_lag_seconds"), 31),
    "follow_error": (of_member("quorate_follow_failing"), 0),
    "unfenced": (of_member("quorate_follow_source_unfenced"), 0),
    "expiry": (of_cluster("quorate_certificate_expiry_timestamp_seconds", 'secret="s"'), 40 * DAY),
    "overdue": (of_cluster("quorate_certificate_overdue_timestamp_seconds", 'secret="s"'), DAY),
    "user": (of_cluster("quorate_resource_ready", 'kind="QuorateUser", name="app"'), 1),
    "backup": (of_cluster("quorate_resource_ready", 'kind="QuorateBackup", name="old"'), 0),
    "unobserved": (of_cluster("quorate_cluster_unobserved_seconds"), 1),
    "up": (of_operator("up"), 1),
    "leader": (of_operator("quorate_operator_leader", 'pod="a"'), 1),
    "standby": (of_operator("quorate_operator_leader", 'pod="b"'), 0),
    "watch_errors": (of_operator("quorate_operator_watch_errors_total", 'kind="Pod"'), 3),
    "answers": (of_operator(REQUESTS, 'code="200"'), rising(20)),
    "conflicts": (of_operator(REQUESTS, 'code="409"'), rising(20)),
    "refusals": (of_operator(REQUESTS, 'code="403"'), rising(1)),
    "a_real_etcd": ('etcd_server_has_leader{namespace="kube-system"}', 0),
}

NO_MEMBER_SERVES = {"has_leader": 0, "other_has_leader": 0, "healthy": 0, "user": 0}


def all_false(reason):
    kinds = ("Ready", "Available", "MembershipVerified", "Redundant")
    return {kind: condition(kind, reason, 0)[kind] for kind in kinds}


def asleep_until(minute):
    series, _ = condition("Ready", "Hibernated", 0)["Ready"]
    return {"asleep": (series, f"0x{minute} stale")}


STUCK = condition("Ready", "Unschedulable", 0) | {"operation": (OPERATION, 0)}

# What differs from HEALTHY, as a new entry, a new value or None; and the alerts that fire.
CASES = {
    "healthy": ({}, ""),
    "quorum lost": (
        condition("Available", "QuorumLost", 0) | {"has_leader": 0, "other_has_leader": 0},
        "Unavailable NoLeader",
    ),
    "quorum lost, and no operator": (
        dict.fromkeys(["up", "leader", "standby", "phase", "Available"])
        | {"has_leader": 0, "other_has_leader": 0},
        "NoLeader OperatorDown",
    ),
    "the operator reaches no leader": (condition("Available", "LeaderUnreachable", -1), ""),
    "one member is cut off": ({"has_leader": 0, "healthy": 0}, "MemberDown"),
    "a member was down for a short while": ({"healthy": "1x38 0x7"}, ""),
    "hibernated": (
        phase("Hibernated") | all_false("Hibernated") | NO_MEMBER_SERVES | {"overdue": 0},
        "",
    ),
    "being created": (
        phase("Creating")
        | all_false("Creating")
        | NO_MEMBER_SERVES
        | {"operation": (OPERATION, 20 * 60)},
        "",
    ),
    "elections": ({"elections": rising(0.5)}, "FrequentElections"),
    "voters together": (condition("Redundant", "VotersTogether", 0), "NotRedundant"),
    "a cluster of one": (condition("Redundant", "TooFewVoters", 0), ""),
    "disagreement": (condition("MembershipVerified", "MembersDisagree", 0), "MembersDisagree"),
    "near the quota": ({"used": 81}, "QuotaNearlyFull"),
    "no quota": ({"quota": -1}, ""),
    "at the quota": ({"used": 100, "no_space": 1}, "QuotaNearlyFull OutOfSpace"),
    "corruption": ({"corrupt": 1}, "Corruption"),
    "a full volume": ({"free": 14}, "VolumeNearlyFull"),
    "a full disk under the audit log": ({"audit_lost": rising(1)}, "AuditLinesLost"),
    "a failed test restore": ({"unrestorable": 1}, "BackupNotRestorable"),
    "a test restore that never ends": ({"test_due": 1}, "BackupNotTested"),
    "slow puts": ({"quick_puts": rising(900)}, "SlowRequests"),
    "a slow disk": ({"quick_syncs": rising(900)}, "SlowDisk"),
    "a disk that hangs, so that no sync ends": (
        {"quick_syncs": 995, "syncs": 1000, "all_syncs": 1000, "pending": rising(60), "stalled": 1},
        "SlowDisk DiskStalled",
    ),
    "a disk that hung for a moment": ({"pending": "0x44 9", "stalled": "0x44 1"}, ""),
    "a member has diverged": ({"kept": 1}, "ClaimKept"),
    "no archive": ({"behind": rising(60), "failing": 1}, "BackupBehind BackupFailing"),
    "no source": ({"lag": rising(60), "follow_error": 1}, "StandbyBehind FollowingFails"),
    "a primary whose standby is down": ({"follows": 0, "lag": 0, "follow_error": 1}, ""),
    "a user that waits for a promotion": (phase("Standby") | {"user": 0}, ""),
    "a lifted fence": ({"follows": 0, "lag": 0, "unfenced": 1}, "OldSourceUnfenced"),
    "no snapshot yet": ({"snapshot": 0}, ""),
    "a certificate is overdue": ({"overdue": 0}, "CertificateOverdue"),
    "and about to end": ({"overdue": 0, "expiry": DAY}, "CertificateOverdue CertificateExpiring"),
    "a short-lived certificate": ({"overdue": 3600, "expiry": 4000}, ""),
    "a stuck operation": (STUCK, "OperationStuck"),
    "hibernated during an operation": (
        STUCK | phase("Hibernated") | all_false("Hibernated") | NO_MEMBER_SERVES,
        "",
    ),
    "woken a short while ago": (STUCK | asleep_until(MINUTES - 10), ""),
    "stuck ever since waking": (STUCK | asleep_until(MINUTES - 35), "OperationStuck"),
    "a step that fails": (condition("Ready", "StepFailed", 0), "NotReady"),
    "a user that cannot be made": ({"user": 0}, "AccessNotReady"),
    "a cluster that cannot be read": ({"unobserved": rising(60)}, "ClusterUnobserved"),
    "two standbys": ({"leader": 0}, "OperatorDown"),
    "no operator answers": ({"up": 0, "leader": None, "standby": None}, "OperatorDown"),
    "a broken watch": ({"watch_errors": rising(6)}, "OperatorCannotWatch"),
    "refused requests": ({"refusals": rising(10)}, "OperatorRequestsFailing"),
}


def input_series(changes):
    for name, entry in (HEALTHY | changes).items():
        if entry is not None:
            series, value = entry if isinstance(entry, tuple) else (HEALTHY[name][0], entry)
            values = value if isinstance(value, str) else f"{value}+0x{MINUTES}"
            yield {"series": series, "values": values}


def promtool(folder, test):
    path = folder / "test.yaml"
    path.write_text(yaml.dump({"rule_files": [str(ALERTS)], "tests": [test]}))
    result = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rules_are_valid():
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", ALERTS], check=True)


@pytest.mark.parametrize("case", CASES)
def test_a_case_fires_exactly_its_alerts(tmp_path, case):
    changes, alerts = CASES[case]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{MINUTES}m",
        "exp_samples": [
            {"labels": f'{{alertname="Quorate{name}"}}', "value": 1} for name in alerts.split()
        ],
    }
    series = list(input_series(changes))
    promtool(tmp_path, {"interval": "1m", "input_series": series, "promql_expr_test": [check]})


def test_an_old_snapshot_is_reported_under_its_clusters_name(tmp_path):
    alert = {
        "exp_labels": {"namespace": "shop", "quorate_cluster": "demo", "severity": "warning"},
        "exp_annotations": {"summary": "The newest snapshot of shop/demo is over two days old."},
    }
    checks = [
        {"alertname": "QuorateSnapshotOld", "eval_time": "47h", "exp_alerts": []},
        {"alertname": "QuorateSnapshotOld", "eval_time": "49h", "exp_alerts": [alert]},
    ]
    series = [{"series": HEALTHY["snapshot"][0], "values": f"1+0x{49 * 60}"}]
    promtool(tmp_path, {"interval": "1m", "input_series": series, "alert_rule_test": checks})


def test_each_alert_has_a_case_and_a_runbook_entry():
    names = {rule["alert"] for rule in alert_rules()}
    fired = {f"Quorate{name}" for _, alerts in CASES.values() for name in alerts.split()}
    assert fired | {"QuorateSnapshotOld"} == names
    runbook = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(Quorate\w+)`", runbook, re.MULTILINE)) == names
