#include "tests/operator/plan/group.h"

#include <algorithm>

#include "operator/plan/queries/cluster.h"

namespace quorate::plan {

bool Group::IsIntact(const ConfigMember& entry) const {
  const Disk* disk = Find(disks, entry.name);
  return disk != nullptr && !disk->damaged && !disk->diverged && disk->id == entry.id &&
         disk->incarnation == entry.incarnation;
}

bool Group::IsActive(const ConfigMember& entry) const {
  return IsIntact(entry) && running.contains(entry.name) && !cut_off.contains(entry.name) &&
         !stalled.contains(entry.name) && !disks.at(entry.name).fenced;
}

bool Group::HasQuorum(const Configuration& configuration) const {
  const auto votes = [&](const ConfigMember& entry) { return entry.voter && IsActive(entry); };
  return std::ranges::count_if(configuration.entries, votes) >= Quorum(CountVoters(configuration));
}

bool Group::IsLeading() const {
  const auto leads = [&](const ConfigMember& entry) {
    return entry.name == leader && IsActive(entry);
  };
  return HasQuorum(latest) && std::ranges::any_of(latest.entries, leads);
}

void Group::Elect() {
  leader.clear();
  silent_seconds_.clear();
  if (!HasQuorum(latest)) return;
  for (const ConfigMember& voter : Voters(latest)) {
    if (IsActive(voter)) leader = voter.name;
  }
  term_ = Next(term_);
}

void Group::Tick(const std::function<bool()>& lags) {
  if (!IsLeading()) Elect();
  if (leader.empty()) return;
  for (const ConfigMember& entry : latest.entries) {
    silent_seconds_[entry.name] = IsActive(entry) ? 0 : silent_seconds_[entry.name] + 1;
    const bool follows = IsActive(entry) && !frozen.contains(entry.name) && !lags();
    if (follows) disks[entry.name].doubt = {};
    if (follows || entry.name == leader) disks[entry.name].applied = latest;
  }
}

Report Group::Inspect(const std::string& name) const {
  const Disk& disk = disks.at(name);
  if (disk.damaged) return {.state = MemberState::kDamaged, .reason = "a checksum is wrong"};
  if (Raw(disk.id) == 0) return {.state = MemberState::kBlank, .incarnation = disk.incarnation};
  if (disk.diverged) {
    return {.state = MemberState::kDiverged,
            .reason = "its log has another term at index 7",
            .cluster_id = disk.cluster,
            .id = disk.id,
            .incarnation = disk.incarnation};
  }
  const bool in_touch = !cut_off.contains(name) && !stalled.contains(name) &&
                        FindConfigMember(latest, disk.id) != nullptr;
  Report report{
      .state = disk.applied.entries.empty() ? MemberState::kStarting : MemberState::kServing,
      .version = "0.1.0",
      .cluster_id = disk.cluster,
      .id = disk.id,
      .incarnation = disk.incarnation,
      .term = term_,
      .leader = in_touch && IsLeading() ? disks.at(leader).id : MemberId{},
      .auth = true,
      .configuration = disk.applied,
      .latest_config_index = in_touch ? latest.index : disk.applied.index};
  if (stalled.contains(name)) report.stalled_for = std::chrono::seconds(5);
  report.doubt_index = disk.doubt;
  report.no_space = no_space;
  report.corrupt = corrupt;
  report.used_bytes = used_bytes;
  report.disk_full = name == full_disk;
  report.quota_bytes = quotas.contains(name) ? quotas.at(name) : -1;
  if (report.leader != report.id) return report;
  for (const ConfigMember& entry : latest.entries) {
    if (entry.name == name) continue;
    const int* silent = Find(silent_seconds_, entry.name);
    report.peers[entry.id] = {
        .active = IsActive(entry),
        .caught_up = IsActive(entry) && disks.at(entry.name).applied.index == latest.index,
        .silent_for = std::chrono::seconds(silent != nullptr ? *silent : 0)};
  }
  return report;
}

absl::Status Group::Join(ClusterId cluster, const ConfigMember& learner) {
  if (!running.contains(learner.name)) return absl::UnavailableError("no answer");
  Disk& disk = disks.at(learner.name);
  if (disk.damaged || disk.diverged || disk.incarnation != learner.incarnation) {
    return absl::FailedPreconditionError("another incarnation");
  }
  disk.cluster = cluster;
  disk.id = learner.id;
  return absl::OkStatus();
}

absl::Status Group::BootstrapSeed(ClusterId cluster, const ConfigMember& seed_member) {
  if (IsIntact(seed_member)) return absl::OkStatus();
  QUORATE_RETURN_IF_ERROR(Join(cluster, seed_member));
  latest = {.index = LogIndex{1}, .entries = {seed_member}};
  changes.push_back("Found " + seed_member.name);
  return absl::OkStatus();
}

absl::Status Group::Judge(const model::MembershipChange& change, const Configuration& next) const {
  if (change.basis != latest.index) return absl::AbortedError("stale expectation");
  if (change.action == Action::kAddLearner) {
    if (FindLearner(latest) != nullptr) return absl::FailedPreconditionError("too many learners");
    if (!latest.removed.contains(change.subject.id)) return absl::OkStatus();
    return absl::FailedPreconditionError("id in use");
  }
  if (change.action == Action::kPromote && !IsActive(change.subject)) {
    return absl::AbortedError("learner behind");
  }
  if (CountVoters(next) > 7) return absl::FailedPreconditionError("too many voters");
  return HasQuorum(next) ? absl::OkStatus() : absl::FailedPreconditionError("would lose quorum");
}

absl::Status Group::Change(const model::MembershipChange& change) {
  if (!IsLeading()) return absl::UnavailableError("no leader");
  if (latest.receipts.contains(change.request_id)) return absl::OkStatus();
  Configuration next = latest;
  std::erase_if(next.entries,
                [&](const ConfigMember& entry) { return entry.id == change.subject.id; });
  if (change.action == Action::kRemove) {
    next.removed.insert(change.subject.id);
  } else {
    next.entries.push_back(change.subject);
    next.entries.back().voter = change.action == Action::kPromote;
    std::ranges::sort(next.entries, {}, &ConfigMember::id);
  }
  QUORATE_RETURN_IF_ERROR(Judge(change, next));
  if (honesty == Honesty::kDropsIt) return absl::OkStatus();
  if (honesty == Honesty::kApplies) {
    latest = next;
    changes.push_back(fmt::format("{} {}", Name(change.action), change.subject.name));
  }
  latest.index = latest.index + 10;
  latest.receipts[change.request_id] = latest.index;
  disks[leader].applied = latest;
  return absl::OkStatus();
}

absl::Status Group::MoveLeader(const std::string& target) {
  const auto fits = [&](const ConfigMember& entry) {
    return entry.name == target && IsActive(entry);
  };
  if (!IsLeading() || std::ranges::none_of(Voters(latest), fits)) {
    return absl::FailedPreconditionError("bad leader transferee");
  }
  leader = target;
  term_ = Next(term_);
  silent_seconds_.clear();
  changes.push_back("MoveLeader");
  return absl::OkStatus();
}

void Group::Format(const std::string& name) {
  disks[name] = {.incarnation = Incarnation{next_incarnation_++}};
}

}  // namespace quorate::plan
