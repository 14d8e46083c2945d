#include "member/service/fitness_gate.h"

#include <algorithm>
#include <span>

#include "member/common/base/errors.h"

namespace quorate::service {
namespace {

constexpr std::string_view kServedAlways[] = {"/quorate.admin.v1.Admin/", "/grpc.",
                                              "/etcdserverpb.Maintenance/Status"};

constexpr std::string_view kServedWhileCorrupt[] = {
    "/etcdserverpb.Cluster/", "/etcdserverpb.Auth/Authenticate", "/etcdserverpb.Maintenance/Alarm",
    "/etcdserverpb.Maintenance/Hash", "/etcdserverpb.Maintenance/MoveLeader"};

bool StartsWithAny(std::string_view path, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return path.starts_with(prefix); });
}

}  // namespace

absl::Status CheckFitness(const host::Host& host, std::string_view grpc_path) {
  if (!(host.stalled() || host.corrupt()) || StartsWithAny(grpc_path, kServedAlways)) {
    return absl::OkStatus();
  }
  if (host.stalled()) return errors::TryElsewhere();
  return StartsWithAny(grpc_path, kServedWhileCorrupt) ? absl::OkStatus() : errors::Corrupt();
}

}  // namespace quorate::service
