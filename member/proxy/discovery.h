#pragma once

#include <string>

#include "member/common/api/cluster.pb.h"
#include "member/common/base/executor.h"
#include "member/proxy/credential.h"
#include "member/proxy/key_space.h"
#include "member/proxy/member_pool.h"

namespace quorate::proxy {

// Discovers the members for the proxy, and lists the proxies for clients.
class Discovery {
 public:
  struct Options {
    // How often to read the member list. With zero, only the given endpoints are used.
    Duration sync_interval{};
    // The URL at which clients reach this proxy. If empty, clients get the list of members.
    std::string url;
    std::string host_name;
    // With a prefix, the proxy registers a key under it, as etcd's proxy does, and lists all
    // registered proxies.
    std::string prefix;
    int64_t ttl_seconds = 0;
  };

  Discovery(Executor& executor, const Clock& clock, MemberPool& members, Credential& credential,
            const KeySpace& keys, Options options);

  // With auth on, only a user may read the member list. A proxy without a user reads the list with
  // the token of a client that has just logged in, and does not keep that token.
  void OnLogin(const std::string& token);

  // Replaces the members in the cluster's response with the proxies, so that the client keeps using
  // proxies.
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
