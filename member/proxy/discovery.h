#pragma once

#include <string>

#include "member/common/api/cluster.pb.h"
#include "member/common/base/executor.h"
#include "member/proxy/credential.h"
#include "member/proxy/key_space.h"
#include "member/proxy/member_pool.h"

namespace quorate::proxy {

// Who is where: it learns the members for the proxy, and lists the proxies for clients.
class Discovery {
 public:
  struct Options {
    // Between two readings of the member list. With zero, only the given endpoints are used.
    Duration sync_interval{};
    // Where clients reach this proxy. With none, they are shown the members themselves.
    std::string url;
    std::string host_name;
    // With a prefix, the proxy keeps a key under it as etcd's does, and lists all that do.
    std::string prefix;
    int64_t ttl_seconds = 0;
  };

  Discovery(Executor& executor, const Clock& clock, MemberPool& members, Credential& credential,
            const KeySpace& keys, Options options);

  // With auth on, only a user may read the member list. A proxy that has none reads it with the
  // token of a login that passes through, at once, and does not keep that.
  void OnLogin(const std::string& token);

  // Turns the cluster's answer to `caller` into the one that keeps that client on the proxies.
  void List(const Caller& caller, etcdserverpb::MemberListResponse members,
            Reply<etcdserverpb::MemberListResponse> reply);

 private:
  void Sync();
  void Learn(const absl::StatusOr<etcdserverpb::MemberListResponse>& list);
  void Register();
  void WriteOwnKey();
  void RegisterLater(const absl::Status& outcome);

  Executor& executor_;
  const Clock& clock_;
  MemberPool& members_;
  Credential& credential_;
  const KeySpace& keys_;
  const Options options_;
  bool list_denied_ = false;
  Instant borrowed_at_;
  int64_t lease_ = 0;
  absl::Status registration_;
};

}  // namespace quorate::proxy
