#pragma once

#include "member/common/api/kv.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/follow/context.h"
#include "member/follow/paths.h"

namespace quorate::follow {

inline constexpr std::string_view kTimeToLivePath = "/etcdserverpb.Lease/LeaseTimeToLive";
inline constexpr std::string_view kAuthStatusPath = "/etcdserverpb.Auth/AuthStatus";
inline constexpr std::string_view kListLeasesPath = "/etcdserverpb.Lease/LeaseLeases";

// A member of etcd answers some calls from its own state. That is up to date only if the same
// member has served a linearizable read just before.
absl::Status CheckSameMember(const etcdserverpb::ResponseHeader& read,
                             const etcdserverpb::ResponseHeader& answer);

// Calls a live source with the standby's own credential. While the cluster is a standby, only the
// cluster that it has copied is ever called.
class SourceClient {
 public:
  explicit SourceClient(Context& context) : context_(context), link_(*context.connectors().link) {}

  // Logs in if that is needed. The source gives the call up after five seconds.
  template <typename Response, typename Request>
  Fetch<Response> Call(std::string_view path, const Request& request) {
    Fetch<Response> call;
    Prepare().credential().CallAs<Response>(path, request, Ending(call));
    return call;
  }

  // These two have no time limit, and use the token of the last Call.
  template <typename Response>
  Fetch<Response> CallPatiently(std::string_view path, const google::protobuf::Message& request) {
    Fetch<Response> call;
    Prepare().upstream().CallAs<Response>(path, OwnCaller(), request, Ending(call));
    return call;
  }
  std::unique_ptr<proxy::Upstream::Stream> Open(std::string_view path,
                                                proxy::Upstream::OnMessage on_message, Done on_end);

  // The header of a linearizable read.
  Fetch<etcdserverpb::ResponseHeader> ReadHeader();

  // The same, but a fenced etcd fails it: that would go on serving what it had. The error is
  // `corrupt cluster` only for this cluster's own fence.
  Fetch<etcdserverpb::ResponseHeader> ReadHeaderUnlessFenced();
  Fetch<etcdserverpb::StatusResponse> ReadStatus();
  // A read of no data at `revision`, or at the current one for zero.
  Fetch<etcdserverpb::RangeResponse> Probe(Revision revision);

  // Keeps the link informed of the source's members. It does not end.
  Step LearnMembers();

  // Whether the command would take away the password or the rights with which the standby calls.
  bool IsLockedOutBy(const api::Command& command) const;

  // The error of a call, for the owner: it names the source, the cause and the remedy.
  absl::Status Explain(const absl::Status& status) const;

 private:
  Link& Prepare();
  proxy::Caller OwnCaller() const;

  template <typename Response>
  Reply<Response> Ending(const Fetch<Response>& call) {
    return [&context = context_, end = call.setter()](absl::StatusOr<Response> response) {
      context.Recheck();
      end(std::move(response));
    };
  }

  Context& context_;
  Link& link_;
};

}  // namespace quorate::follow
