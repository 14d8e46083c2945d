#include "member/follow/leader/mirror.h"

#include <deque>
#include <set>

#include "member/common/api/access.pb.h"
#include "member/common/api/watch.pb.h"
#include "member/follow/leader/source_snapshot.h"
#include "member/proxy/identity.h"
#include "member/store/tables.h"

namespace quorate::follow {
namespace {

namespace pb = etcdserverpb;
using store::RecordKey;
using store::Table;

constexpr size_t kLeasesAtOnce = 64;
constexpr Duration kCompactionTimeout = std::chrono::seconds(5);

}  // namespace

void AddLease(int64_t id, std::optional<int64_t> ttl, api::SourceChanges& changes) {
  api::Effects::Record& record = *changes.add_records();
  record.set_key(RecordKey(Table::kLeases, std::to_string(id)));
  if (!ttl) return;
  api::LeaseRecord lease;
  lease.set_id(id);
  lease.set_ttl(*ttl);
  record.set_value(lease.SerializeAsString());
}

Fetch<Mirror::LeaseTtls> Mirror::AskForTtls(std::vector<int64_t> ids) {
  LeaseTtls ttls;
  for (size_t first = 0; first < ids.size(); first += kLeasesAtOnce) {
    const Instant asked_at = context_.now();
    std::deque<Fetch<pb::LeaseTimeToLiveResponse>> calls;
    for (size_t i = first; i < std::min(first + kLeasesAtOnce, ids.size()); ++i) {
      pb::LeaseTimeToLiveRequest request;
      request.set_id(ids[i]);
      calls.push_back(leading_.source->Call<pb::LeaseTimeToLiveResponse>(kTimeToLivePath, request));
    }
    for (auto& call : calls) {
      QUORATE_AWAIT_VALUE_OR_RETURN(const pb::LeaseTimeToLiveResponse lease, std::move(call));
      if (lease.grantedttl() <= 0) continue;
      ttls[lease.id()] = lease.grantedttl();
      leading_.stragglers.OnLease(
          {lease.id(), lease.grantedttl(), lease.ttl(), lease.header().raft_term(), asked_at},
          context_.now());
    }
  }
  co_return ttls;
}

Fetch<Mirror::LeaseTtls> Mirror::ReadLeases(bool all) {
  SourceClient& source = *leading_.source;
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::ResponseHeader header, source.ReadHeader());
  QUORATE_AWAIT_VALUE_OR_RETURN(
      const pb::LeaseLeasesResponse listed,
      source.Call<pb::LeaseLeasesResponse>(kListLeasesPath, pb::LeaseLeasesRequest()));
  QUORATE_CO_RETURN_IF_ERROR(CheckSameMember(header, listed.header()));
  LeaseTtls ttls;
  std::vector<int64_t> to_ask;
  for (const pb::LeaseStatus& lease : listed.leases()) {
    const auto known = known_ttls_.find(lease.id());
    if (all || known == known_ttls_.end()) {
      to_ask.push_back(lease.id());
    } else {
      ttls.insert(*known);
    }
  }
  QUORATE_AWAIT_VALUE_OR_RETURN(LeaseTtls asked, AskForTtls(std::move(to_ask)));
  ttls.merge(asked);
  known_ttls_ = ttls;
  co_return ttls;
}

Step Mirror::CopyLeases(bool all) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const LeaseTtls ttls, ReadLeases(all));
  FollowCommand command;
  const store::Leases& own = context_.store().leases();
  for (const auto& [id, lease] : own.all()) {
    if (!ttls.contains(id) && context_.store().history().KeysOf(id).empty())
      AddLease(id, std::nullopt, *command.mutable_changes());
  }
  for (const auto& [id, ttl] : ttls) {
    if (own.Find(id) == nullptr || own.Find(id)->ttl() != ttl)
      AddLease(id, ttl, *command.mutable_changes());
  }
  if (command.has_changes()) QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  co_return absl::OkStatus();
}

Step Mirror::CommitWithLeases(api::SourceChanges changes) {
  std::set<int64_t> unknown;
  for (const int64_t id : changes.named_leases()) {
    if (context_.store().leases().Find(id) == nullptr) unknown.insert(id);
  }
  changes.clear_named_leases();
  // A demoted Quorate would pass the question back. The promotion settles all leases.
  if (!unknown.empty() && !context_.following().promoting()) {
    std::vector<int64_t> ids(unknown.begin(), unknown.end());
    const Fetch<LeaseTtls> asking = AskForTtls(std::move(ids));
    QUORATE_AWAIT_OR_RETURN(
        context_.Until([&] { return asking.done() || context_.following().promoting(); }));
    if (asking.done()) {
      QUORATE_CO_RETURN_IF_ERROR(asking.result().status());
      for (const auto& [id, ttl] : *asking.result()) AddLease(id, ttl, changes);
    }
  }
  QUORATE_AWAIT_OR_RETURN(leading_.CommitChanges(std::move(changes)));
  co_return absl::OkStatus();
}

Fetch<bool> Mirror::HasAccessChanged() {
  SourceClient& source = *leading_.source;
  if (context_.state().access_wanted() > context_.state().access_as_of()) co_return true;
  QUORATE_AWAIT(const auto status,
                source.Call<pb::AuthStatusResponse>(kAuthStatusPath, pb::AuthStatusRequest()));
  if (!absl::IsUnimplemented(status.status())) {
    QUORATE_CO_RETURN_IF_ERROR(status.status());
    const store::Auth& own = context_.store().auth();
    co_return status->enabled() != own.enabled() ||
        std::max<uint64_t>(status->authrevision(), 1) != own.revision();
  }
  // etcd 3.4 has no AuthStatus, so only a source without users and roles is known not to have
  // changed.
  QUORATE_AWAIT_VALUE_OR_RETURN(const auto users,
                                source.Call<pb::AuthUserListResponse>("/etcdserverpb.Auth/UserList",
                                                                      pb::AuthUserListRequest()));
  QUORATE_AWAIT_VALUE_OR_RETURN(const auto roles,
                                source.Call<pb::AuthRoleListResponse>("/etcdserverpb.Auth/RoleList",
                                                                      pb::AuthRoleListRequest()));
  const store::Auth& own = context_.store().auth();
  access_is_costly_ =
      users.users_size() + roles.roles_size() + own.users().size() + own.roles().size() > 0;
  co_return access_is_costly_;
}

Fetch<api::SourceChanges> Mirror::ListAccess() {
  QUORATE_AWAIT_VALUE_OR_RETURN(
      const admin::v1::ListAccessResponse listed,
      leading_.source->Call<admin::v1::ListAccessResponse>("/quorate.admin.v1.Access/List",
                                                           admin::v1::ListAccessRequest()));
  api::SourceChanges access;
  api::AuthSettings settings;
  settings.set_enabled(listed.auth_enabled());
  settings.set_revision(listed.auth_revision());
  AddRecord(RecordKey(Table::kAuthSettings), settings.SerializeAsString(), access);
  for (const authpb::User& user : listed.users())
    AddRecord(RecordKey(Table::kUsers, user.name()), user.SerializeAsString(), access);
  for (const authpb::Role& role : listed.roles())
    AddRecord(RecordKey(Table::kRoles, role.name()), role.SerializeAsString(), access);
  co_return access;
}

Step Mirror::CopyAccess(bool from_quorate) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const bool changed, HasAccessChanged());
  if (!changed) co_return absl::OkStatus();
  const uint64_t as_of = context_.store().applied().index();
  FollowCommand command;
  QUORATE_AWAIT_VALUE_OR_RETURN(*command.mutable_changes(),
                                from_quorate ? ListAccess() : ReadAccess(leading_));
  command.mutable_changes()->set_all_access_as_of(as_of);
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  co_return absl::OkStatus();
}

// Only the cancellation of a watch names the compacted revision. Call it only if there is one, or
// etcd reads all its history.
Fetch<Revision> Mirror::FindCompaction() {
  std::optional<absl::StatusOr<Revision>> found;
  const auto stream = leading_.source->Open(
      proxy::kWatchPath,
      [&](std::string_view bytes) {
        pb::WatchResponse response;
        if (!proxy::Parse(bytes, response).ok() || !response.canceled()) return;
        found.emplace(response.compact_revision());
        context_.Recheck();
      },
      [&](const absl::Status& status) {
        if (!found && !status.ok()) found.emplace(status);
      });
  pb::WatchRequest request;
  request.mutable_create_request()->set_key("health");
  request.mutable_create_request()->set_start_revision(1);
  stream->Send(request);
  QUORATE_AWAIT_OR_RETURN(
      context_.Until([&] { return found.has_value(); }, context_.now() + kCompactionTimeout));
  co_return *found;
}

Step Mirror::CopyCompaction() {
  QUORATE_AWAIT(const auto probe, leading_.source->Probe(std::max<Revision>(
                                      context_.store().history().compacted(), 1)));
  if (!proxy::IsError(probe.status(), errors::Compacted)) co_return probe.status();
  QUORATE_AWAIT_VALUE_OR_RETURN(const Revision compacted, FindCompaction());
  FollowCommand command;
  command.mutable_changes()->set_compact_revision(std::min(compacted, context_.revision()));
  QUORATE_AWAIT_OR_RETURN(leading_.Commit(std::move(command)));
  co_return absl::OkStatus();
}

}  // namespace quorate::follow
