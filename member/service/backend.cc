#include "member/service/backend.h"

#include <algorithm>
#include <span>

#include "member/common/base/errors.h"
#include "member/common/rpc/grpc_call.h"
#include "member/replica/source.h"

namespace quorate::service {
namespace {

constexpr std::string_view kServedAlways[] = {"/quorate.admin.v1.Admin/",
                                              "/quorate.admin.v1.Diagnosis/", "/grpc.",
                                              "/etcdserverpb.Maintenance/Status"};

constexpr std::string_view kServedWhileCorrupt[] = {
    "/etcdserverpb.Cluster/", "/etcdserverpb.Auth/Authenticate", "/etcdserverpb.Maintenance/Alarm",
    "/etcdserverpb.Maintenance/Hash", "/etcdserverpb.Maintenance/MoveLeader"};

constexpr std::string_view kServedWithoutCopy[] = {
    "/quorate.admin.v1.Follow/", "/etcdserverpb.Cluster/", "/etcdserverpb.Auth/Authenticate",
    "/etcdserverpb.Maintenance/Alarm", "/etcdserverpb.Maintenance/MoveLeader"};

bool StartsWithAny(std::string_view path, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return path.starts_with(prefix); });
}

// A member whose disk is stalled serves only the methods that report its state. A corrupt member
// also serves the methods that are needed to replace it and to clear the alarm. A standby
// without a complete copy serves no data.
absl::Status CheckAvailable(const host::Host& host, std::string_view grpc_path) {
  const replica::Source* source = host.environment().source;
  absl::Status has_copy = source != nullptr ? source->CheckHasCopy() : absl::OkStatus();
  if (!host.stalled() && !host.corrupt() && has_copy.ok()) return absl::OkStatus();
  if (StartsWithAny(grpc_path, kServedAlways)) return absl::OkStatus();
  if (host.stalled()) return errors::TryElsewhere();
  if (host.corrupt()) {
    return StartsWithAny(grpc_path, kServedWhileCorrupt) ? absl::OkStatus() : errors::Corrupt();
  }
  return StartsWithAny(grpc_path, kServedWithoutCopy) ? absl::OkStatus() : has_copy;
}

}  // namespace

rpc::Backend MemberBackend(const host::Host& host, const Probes& probes,
                           const replica::Options& options) {
  return {.has_leader = [&host] { return host.leader() != MemberId{}; },
          .caller_with_token = [&host](auto token) { return host.CallerWithToken(token); },
          .serve_http = [&probes](const auto& exchange) { probes.Serve(exchange); },
          .max_message_bytes = rpc::MaxMessageBytes(options.max_request_bytes),
          .election_timeout = options.election_timeout,
          .check_available = [&host](auto path) { return CheckAvailable(host, path); },
          .max_open_calls = options.max_open_calls};
}

}  // namespace quorate::service
