#pragma once

#include <deque>
#include <list>
#include <map>
#include <vector>

#include "member/common/api/cluster.pb.h"
#include "member/proxy/member_connection.h"
#include "member/proxy/upstream.h"

namespace quorate::proxy {

// The connections to the real cluster. All calls go to one member, so that a client reads its own
// writes as it would on a member. The proxy switches when that member fails, or has no leader while
// another member has one. It opens more connections when a connection has as many streams as the
// member allows.
class MemberPool final : public Upstream {
 public:
  // `seeds` are tried in order, and are never removed. See kAnonymousToken for
  // `has_client_certificate`. Responses count against `buffers` while they arrive.
  MemberPool(net::EventLoop& loop, ConnectionOptions options, std::vector<net::Url> seeds,
             bool has_client_certificate, std::shared_ptr<MemoryBudget> buffers);

  std::unique_ptr<Stream> Open(std::string_view path, const Caller& caller, OnMessage on_message,
                               Done on_end) override;
  void Call(std::string_view path, const Caller& caller, const google::protobuf::Message& request,
            Reply<std::string_view> reply) override;

  // Replaces the endpoints that were discovered before.
  void Learn(const etcdserverpb::MemberListResponse& list);

  // From now on, no call goes to a member of another cluster. Zero allows any.
  void RequireCluster(uint64_t cluster);

  // Why endpoints are not in use, such as "http://a:2379: connection refused". It may be empty.
  std::string Failures() const;

  bool connected() const;
  // Also true while the proxy looks for a member and has not yet tried all endpoints.
  bool has_leader() const;
  size_t endpoint_count() const { return endpoints_.size(); }

 private:
  struct Waiting {
    std::shared_ptr<net::ClientCall> call;
    uint64_t since_tick;
  };

  std::shared_ptr<net::ClientCall> Begin(std::string_view path, const Caller& caller,
                                         OnMessage on_message, Done on_end);
  MemberConnection* Choose();
  void Tick();
  void OnChange(MemberConnection& connection);
  void Maintain();
  void CloseUnneededConnections();
  void DialIfNeeded();
  size_t Count(MemberConnection::State state) const;

  net::EventLoop& loop_;
  const ConnectionOptions options_;
  const bool has_client_certificate_;
  const std::shared_ptr<MemoryBudget> buffers_;
  const size_t seed_count_;
  std::vector<Endpoint> endpoints_;
  std::list<std::unique_ptr<MemberConnection>> connections_;
  std::deque<Waiting> waiting_;
  uint64_t ticks_ = 0;
  // The next endpoint to dial, modulo the number of endpoints.
  size_t next_endpoint_ = 0;
  size_t failed_dials_ = 0;
  uint64_t next_dial_tick_ = 0;
  // By URL: the last failure that was logged.
  std::map<std::string, std::string> logged_;
};

}  // namespace quorate::proxy
