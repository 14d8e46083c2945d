#include "member/follow/source_client.h"

#include <absl/strings/match.h>

#include "member/common/etcd/roles.h"
#include "member/common/net/grpc_channel.h"
#include "member/proxy/identity.h"

namespace quorate::follow {
namespace {

constexpr Duration kMemberListInterval = std::chrono::seconds(10);

}  // namespace

absl::Status CheckSameMember(const etcdserverpb::ResponseHeader& read,
                             const etcdserverpb::ResponseHeader& answer) {
  if (read.member_id() == answer.member_id()) return absl::OkStatus();
  return absl::UnavailableError("two calls reached different members of the source");
}

Link& SourceClient::Prepare() {
  link_.RequireCluster(context_.following().standby() ? context_.state().source_id() : 0);
  return link_;
}

proxy::Caller SourceClient::OwnCaller() const {
  return {.token = link_.credential().token(), .needs_leader = true};
}

std::unique_ptr<proxy::Upstream::Stream> SourceClient::Open(std::string_view path,
                                                            proxy::Upstream::OnMessage on_message,
                                                            Done on_end) {
  return Prepare().upstream().Open(path, OwnCaller(), std::move(on_message), std::move(on_end));
}

Fetch<etcdserverpb::RangeResponse> SourceClient::Probe(Revision revision) {
  etcdserverpb::RangeRequest request;
  request.set_key("health");
  request.set_count_only(true);
  request.set_revision(revision);
  return Call<etcdserverpb::RangeResponse>(proxy::kRangePath, request);
}

Fetch<etcdserverpb::ResponseHeader> SourceClient::ReadHeader() {
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::RangeResponse response, Probe(0));
  co_return response.header();
}

Fetch<etcdserverpb::StatusResponse> SourceClient::ReadStatus() {
  return Call<etcdserverpb::StatusResponse>("/etcdserverpb.Maintenance/Status",
                                            etcdserverpb::StatusRequest());
}

// Unlike the list of alarms, the status takes no entry of etcd's log.
Fetch<etcdserverpb::ResponseHeader> SourceClient::ReadHeaderUnlessFenced() {
  QUORATE_AWAIT_VALUE_OR_RETURN(etcdserverpb::ResponseHeader header, ReadHeader());
  if (context_.state().report().from_quorate()) co_return header;
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::StatusResponse status, ReadStatus());
  QUORATE_CO_RETURN_IF_ERROR(CheckSameMember(header, status.header()));
  for (const std::string& error : status.errors()) {
    if (!absl::StrContains(error, "alarm:CORRUPT")) continue;
    QUORATE_AWAIT_OR_RETURN(context_.ReadIndex());
    const std::string own = fmt::format("memberID:{} ", context_.state().fence().alarm());
    if (error.starts_with(own)) co_return errors::Corrupt();
    co_return absl::FailedPreconditionError(
        "etcdserver: this standby's source has a CORRUPT alarm, so it is corrupt, or another "
        "standby has replaced it");
  }
  co_return header;
}

Step SourceClient::LearnMembers() {
  using etcdserverpb::MemberListResponse;
  while (true) {
    QUORATE_AWAIT_OR_RETURN(context_.Until([this] { return context_.following().standby(); }));
    QUORATE_AWAIT(const auto members, Call<MemberListResponse>("/etcdserverpb.Cluster/MemberList",
                                                               etcdserverpb::MemberListRequest()));
    if (members.ok() && members->header().cluster_id() == context_.state().source_id())
      link_.Learn(*members);
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kMemberListInterval));
  }
}

bool SourceClient::IsLockedOutBy(const api::Command& command) const {
  const proxy::Credential& credential = link_.credential();
  if (credential.token().empty()) return false;
  return command.user_change_password().name() == credential.user() ||
         command.user_delete().name() == credential.user() ||
         (command.user_revoke_role().name() == credential.user() &&
          command.user_revoke_role().role() == etcd::kRoot);
}

absl::Status SourceClient::Explain(const absl::Status& status) const {
  const std::string& source = context_.connectors().source;
  const bool never_sent = Message(status) == net::kNeverSent;
  if (never_sent || proxy::IsAuthError(status)) QUORATE_RETURN_IF_ERROR(link_.CheckCredentials());
  if (never_sent) {
    return absl::UnavailableError(
        fmt::format("cannot reach the source at {} ({})", source, link_.Failures()));
  }
  if (!proxy::IsAuthError(status)) return status;
  const std::string_view cause = status == proxy::Credential::MissingError()
                                     ? "it asks for a password, and there is none"
                                     : Message(status);
  return absl::FailedPreconditionError(
      fmt::format("the source at {} refuses the standby's credential ({}); give it that of a user "
                  "with the role root",
                  source, cause));
}

}  // namespace quorate::follow
