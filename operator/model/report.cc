#include "operator/model/report.h"

#include "member/common/api/admin.pb.h"

namespace quorate::model {
namespace {

using Response = admin::v1::InspectResponse;

MemberState ReadMemberState(Response::State state) {
  switch (state) {
    case Response::BLANK:
      return MemberState::kBlank;
    case Response::SERVING:
      return MemberState::kServing;
    case Response::REMOVED:
      return MemberState::kRemoved;
    case Response::DAMAGED:
      return MemberState::kDamaged;
    case Response::FENCED:
      return MemberState::kFenced;
    case Response::DIVERGED:
      return MemberState::kDiverged;
    default:
      // A state that only a newer member knows must be neither trusted nor taken as proof of loss.
      return MemberState::kStarting;
  }
}

Configuration ReadConfiguration(const api::Configuration& wire) {
  Configuration configuration{.index = LogIndex{wire.index()}};
  for (const api::Member& member : wire.members()) {
    configuration.entries.push_back({.id = MemberId{member.id()},
                                     .name = member.name(),
                                     .voter = member.role() == api::Member::VOTER,
                                     .incarnation = Incarnation{member.incarnation()}});
  }
  for (const uint64_t id : wire.removed()) configuration.removed.insert(MemberId{id});
  for (const auto& receipt : wire.receipts()) {
    configuration.receipts[receipt.request_id()] = LogIndex{receipt.index()};
  }
  return configuration;
}

}  // namespace

Report ReadReport(const Response& response) {
  Report report{.state = ReadMemberState(response.state()),
                .reason = response.reason(),
                .version = response.version(),
                .cluster_id = ClusterId{response.cluster_id()},
                .id = MemberId{response.member_id()},
                .incarnation = Incarnation{response.incarnation()},
                .term = Term{response.term()},
                .leader = MemberId{response.leader()},
                .auth = response.auth_enabled(),
                .configuration = ReadConfiguration(response.configuration()),
                .latest_config_index = LogIndex{response.latest_config_index()},
                .last_index = LogIndex{response.last_index()},
                .last_term = Term{response.last_term()},
                .applied_index = LogIndex{response.applied_index()},
                .revision = response.revision(),
                .read_only = response.read_only(),
                .first_format = response.format() == 1,
                .leases_held = response.leases_held(),
                .backup = ReadBackupReport(response.backup()),
                .follow = ReadFollowReport(response.follow()),
                .used_bytes = response.used_bytes(),
                .quota_bytes = response.quota_bytes(),
                .disk_full = response.disk_full(),
                .tls_files = {response.tls_files().begin(), response.tls_files().end()},
                .stalled_for = std::chrono::milliseconds(response.stalled_ms()),
                .doubt_index = LogIndex{response.doubt_index()}};
  if (response.has_refounding())
    report.seed_restore = ReadSeedRestoreProgress(response.refounding());
  if (response.has_origin()) report.origin = ReadOrigin(response.origin());
  for (const uint64_t id : response.no_space()) report.no_space.insert(MemberId{id});
  for (const uint64_t id : response.corrupt()) report.corrupt.insert(MemberId{id});
  for (const Response::Peer& peer : response.peers()) {
    report.peers[MemberId{peer.id()}] = {.active = peer.active(),
                                         .caught_up = peer.caught_up(),
                                         .silent_for = std::chrono::milliseconds(peer.silent_ms())};
  }
  return report;
}

}  // namespace quorate::model
