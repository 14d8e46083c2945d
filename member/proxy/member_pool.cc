#include "member/proxy/member_pool.h"

#include <algorithm>
#include <span>

#include "member/common/base/log.h"
#include "member/common/rpc/router.h"
#include "member/proxy/identity.h"
#include "member/proxy/unary_call.h"

namespace quorate::proxy {
namespace {

using State = MemberConnection::State;

constexpr uint64_t kTicksToWaitForConnection = 50;
constexpr uint64_t kTicksBetweenRounds = 2;
// Members learn of a new leader at about the same time. Switching sooner would only break calls.
constexpr Duration kLeaderGracePeriod = std::chrono::milliseconds(500);

class OpenStream final : public Upstream::Stream {
 public:
  explicit OpenStream(std::shared_ptr<net::ClientCall> call) : call_(std::move(call)) {}
  ~OpenStream() override { call_->Cancel(); }

  void Send(const google::protobuf::Message& request) override {
    call_->Send(request.SerializeAsString());
  }
  void HalfClose() override { call_->HalfClose(); }
  void Hold(bool hold) override { call_->Hold(hold); }

 private:
  const std::shared_ptr<net::ClientCall> call_;
};

}  // namespace

MemberPool::MemberPool(net::EventLoop& loop, ConnectionOptions options, std::vector<net::Url> seeds,
                       bool has_client_certificate, std::shared_ptr<MemoryBudget> buffers)
    : loop_(loop),
      options_(options),
      has_client_certificate_(has_client_certificate),
      buffers_(std::move(buffers)),
      seed_count_(seeds.size()) {
  for (net::Url& url : seeds) endpoints_.push_back({std::move(url)});
  loop_.Defer([this] { Tick(); });
}

std::unique_ptr<Upstream::Stream> MemberPool::Open(std::string_view path, const Caller& caller,
                                                   OnMessage on_message, Done on_end) {
  return std::make_unique<OpenStream>(
      Begin(path, caller, std::move(on_message), std::move(on_end)));
}

void MemberPool::Call(std::string_view path, const Caller& caller,
                      const google::protobuf::Message& request, Reply<std::string_view> reply) {
  auto begin = [this, path = std::string(path), caller](OnMessage on_message, Done on_end) {
    return Begin(path, caller, std::move(on_message), std::move(on_end));
  };
  std::make_shared<UnaryCall>(loop_, buffers_, std::move(begin), request, std::move(reply))->Send();
}

std::shared_ptr<net::ClientCall> MemberPool::Begin(std::string_view path, const Caller& caller,
                                                   OnMessage on_message, Done on_end) {
  net::ClientCall::Metadata metadata;
  if (!caller.token.empty() || has_client_certificate_) {
    metadata.emplace_back("token", caller.token.empty() ? kAnonymousToken : caller.token);
  }
  if (caller.needs_leader) metadata.emplace_back("hasleader", "true");
  if (!caller.timeout.empty()) metadata.emplace_back("grpc-timeout", caller.timeout);
  if (!caller.address.empty()) metadata.emplace_back(rpc::kForwardedFor, caller.address);
  auto call = std::make_shared<net::ClientCall>(
      std::string(path), std::move(metadata), std::move(on_message),
      [caller, on_end = std::move(on_end)](absl::Status status) mutable {
        on_end(ExplainAuthError(caller, std::move(status)));
      });
  if (MemberConnection* connection = Choose()) {
    connection->Start(call);
  } else {
    waiting_.push_back({call, ticks_});
  }
  return call;
}

// A member without a leader still serves the requests that need no leader.
MemberConnection* MemberPool::Choose() {
  const State wanted = Count(State::kHasLeader) > 0 ? State::kHasLeader : State::kNoLeader;
  for (const std::unique_ptr<MemberConnection>& connection : connections_) {
    if (connection->state() == wanted && connection->has_room()) return connection.get();
  }
  return nullptr;
}

void MemberPool::Learn(const etcdserverpb::MemberListResponse& list) {
  const uint64_t cluster = list.header().cluster_id();
  std::vector<net::Url> urls;
  // Include learners: one may be promoted, and be needed, before the next list.
  for (const etcdserverpb::Member& member : list.members()) {
    for (const std::string& text : member.clienturls()) {
      if (absl::StatusOr<net::Url> url = net::Url::Parse(text); url.ok()) urls.push_back(*url);
    }
  }
  endpoints_.resize(seed_count_);
  for (const net::Url& url : urls) {
    // Never send tokens unencrypted just because a member also has an http URL.
    if (url.tls != endpoints_.front().url.tls) continue;
    // A member's socket file is on that member's machine, which need not be this one.
    if (url.is_unix() && !endpoints_.front().url.is_unix()) continue;
    if (std::ranges::count(endpoints_, url, &Endpoint::url) == 0)
      endpoints_.push_back({url, cluster});
  }
  std::erase_if(logged_, [this](const auto& entry) {
    return std::ranges::none_of(endpoints_,
                                [&](const Endpoint& each) { return each.url.text == entry.first; });
  });
}

void MemberPool::RequireCluster(uint64_t cluster) {
  if (endpoints_.front().cluster == cluster) return;
  for (Endpoint& endpoint : std::span(endpoints_).first(seed_count_)) endpoint.cluster = cluster;
  if (cluster == 0) return;
  std::erase_if(endpoints_, [&](const Endpoint& each) { return each.cluster != cluster; });
  for (const std::unique_ptr<MemberConnection>& connection : connections_) {
    if (connection->cluster() != cluster) connection->Fail(absl::CancelledError("not needed"));
  }
}

std::string MemberPool::Failures() const {
  std::string text;
  for (const auto& [url, cause] : logged_) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", url, cause);
  }
  return text;
}

size_t MemberPool::Count(State state) const {
  return std::ranges::count(connections_, state,
                            [](const auto& connection) { return connection->state(); });
}

bool MemberPool::connected() const {
  return Count(State::kHasLeader) + Count(State::kNoLeader) > 0;
}

bool MemberPool::has_leader() const {
  return Count(State::kHasLeader) > 0 || (!connected() && failed_dials_ <= endpoints_.size());
}

void MemberPool::Tick() {
  loop_.After(kConnectionTick, [this] { Tick(); });
  ++ticks_;
  for (const std::unique_ptr<MemberConnection>& connection : connections_) connection->Tick();
  Maintain();
}

void MemberPool::OnChange(MemberConnection& connection) {
  const std::string& url = connection.endpoint().url.text;
  if (connection.state() == State::kHasLeader) {
    failed_dials_ = 0;
    logged_.erase(url);
    LogInfo("connected to member endpoint={}", url);
  } else if (!absl::IsCancelled(connection.error())) {
    const std::string cause(connection.state() == State::kFailed ? Message(connection.error())
                                                                 : "no leader");
    if (std::exchange(logged_[url], cause) != cause) {
      LogWarning("member unavailable, trying others endpoint={} cause={}", url, cause);
    }
  }
  loop_.Defer([this] { Maintain(); });
}

void MemberPool::Maintain() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const std::shared_ptr<net::ClientCall> call = waiting_.front().call;
    if (call->over()) continue;
    if (MemberConnection* connection = Choose()) {
      connection->Start(call);
    } else if (ticks_ - waiting_.front().since_tick >= kTicksToWaitForConnection) {
      call->Fail(absl::UnavailableError(net::kNeverSent));
    } else {
      break;
    }
  }
  CloseUnneededConnections();
  DialIfNeeded();
}

void MemberPool::CloseUnneededConnections() {
  const bool another_has_leader = std::ranges::any_of(connections_, [](const auto& connection) {
    return connection->state() == State::kHasLeader &&
           connection->time_in_state() >= kLeaderGracePeriod;
  });
  const MemberConnection* chosen = Choose();
  for (const std::unique_ptr<MemberConnection>& connection : connections_) {
    const bool leaderless = connection->state() == State::kNoLeader;
    const bool unused = connection.get() != chosen && chosen != nullptr && connection->idle() &&
                        (leaderless || connection->state() == State::kHasLeader);
    if (leaderless && another_has_leader) {
      connection->Fail(errors::NoLeader());
    } else if (unused) {
      connection->Fail(absl::CancelledError("not needed"));
    }
  }
  connections_.remove_if([](const auto& connection) {
    return connection->state() == State::kFailed && connection->idle();
  });
}

void MemberPool::DialIfNeeded() {
  const MemberConnection* chosen = Choose();
  if (chosen != nullptr && chosen->state() == State::kHasLeader) return;
  if (Count(State::kDialling) > 0 || ticks_ < next_dial_tick_) return;
  // If the member is healthy but its connections are full, dial the same member again.
  if (Count(State::kHasLeader) > 0 && failed_dials_ == 0) --next_endpoint_;
  const Endpoint& endpoint = endpoints_[next_endpoint_ % endpoints_.size()];
  const size_t attempt = next_endpoint_++ / endpoints_.size();
  if (++failed_dials_ % endpoints_.size() == 0) next_dial_tick_ = ticks_ + kTicksBetweenRounds;
  std::unique_ptr<MemberConnection>& connection = connections_.emplace_back();
  connection = std::make_unique<MemberConnection>(loop_, options_, endpoint, attempt,
                                                  [this, &connection] { OnChange(*connection); });
}

}  // namespace quorate::proxy
