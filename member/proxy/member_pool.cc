#include "member/proxy/member_pool.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/proxy/identity.h"
#include "member/proxy/unary_call.h"

namespace quorate::proxy {
namespace {

using State = Link::State;

constexpr uint64_t kTicksToWaitForLink = 50;
constexpr uint64_t kTicksBetweenRounds = 2;
// Members learn of a new leader at about the same time. Moving for less would only break calls.
constexpr Duration kHeadStart = std::chrono::milliseconds(500);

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

Members::Members(net::EventLoop& loop, LinkOptions options, std::vector<net::Url> seeds,
                 bool shows_certificate, std::shared_ptr<MemoryBudget> buffers)
    : loop_(loop),
      options_(options),
      shows_certificate_(shows_certificate),
      buffers_(std::move(buffers)),
      seed_count_(seeds.size()) {
  for (net::Url& url : seeds) endpoints_.push_back({std::move(url)});
  loop_.Defer([this] { Tick(); });
}

std::unique_ptr<Upstream::Stream> Members::Open(std::string_view path, const Caller& caller,
                                                OnMessage on_message, Done on_end) {
  return std::make_unique<OpenStream>(
      Begin(path, caller, std::move(on_message), std::move(on_end)));
}

void Members::Call(std::string_view path, const Caller& caller,
                   const google::protobuf::Message& request, Reply<std::string_view> reply) {
  auto begin = [this, path = std::string(path), caller](OnMessage on_message, Done on_end) {
    return Begin(path, caller, std::move(on_message), std::move(on_end));
  };
  std::make_shared<UnaryCall>(loop_, buffers_, std::move(begin), request, std::move(reply))->Send();
}

std::shared_ptr<net::ClientCall> Members::Begin(std::string_view path, const Caller& caller,
                                                OnMessage on_message, Done on_end) {
  net::ClientCall::Metadata metadata;
  if (!caller.token.empty() || shows_certificate_) {
    metadata.emplace_back("token", caller.token.empty() ? kNobodysToken : caller.token);
  }
  if (caller.needs_leader) metadata.emplace_back("hasleader", "true");
  if (!caller.timeout.empty()) metadata.emplace_back("grpc-timeout", caller.timeout);
  auto call = std::make_shared<net::ClientCall>(
      std::string(path), std::move(metadata), std::move(on_message),
      [caller, on_end = std::move(on_end)](absl::Status status) mutable {
        on_end(Explain(caller, std::move(status)));
      });
  if (Link* link = Choose()) {
    link->Start(call);
  } else {
    waiting_.push_back({call, ticks_});
  }
  return call;
}

// A member with no leader still serves what needs none.
Link* Members::Choose() {
  const State wanted = Count(State::kLed) > 0 ? State::kLed : State::kLeaderless;
  for (const std::unique_ptr<Link>& link : links_) {
    if (link->state() == wanted && link->has_room()) return link.get();
  }
  return nullptr;
}

void Members::Learn(uint64_t cluster, const std::vector<net::Url>& urls) {
  endpoints_.resize(seed_count_);
  for (const net::Url& url : urls) {
    // Tokens must not leave in the clear because a member also listens so.
    if (url.tls != endpoints_.front().url.tls) continue;
    if (std::ranges::count(endpoints_, url, &Endpoint::url) == 0)
      endpoints_.push_back({url, cluster});
  }
  std::erase_if(logged_, [this](const auto& entry) {
    return std::ranges::none_of(endpoints_,
                                [&](const Endpoint& each) { return each.url.text == entry.first; });
  });
}

size_t Members::Count(State state) const {
  return std::ranges::count(links_, state, [](const auto& link) { return link->state(); });
}

bool Members::connected() const { return Count(State::kLed) + Count(State::kLeaderless) > 0; }

bool Members::has_leader() const {
  return Count(State::kLed) > 0 || (!connected() && fruitless_dials_ <= endpoints_.size());
}

void Members::Tick() {
  loop_.After(kLinkTick, [this] { Tick(); });
  ++ticks_;
  for (const std::unique_ptr<Link>& link : links_) link->Tick();
  Maintain();
}

void Members::OnChange(Link& link) {
  const std::string& url = link.endpoint().url.text;
  if (link.state() == State::kLed) {
    fruitless_dials_ = 0;
    logged_.erase(url);
    LogInfo("connected to member endpoint={}", url);
  } else if (!absl::IsCancelled(link.fault())) {
    const std::string cause(link.state() == State::kLost ? Message(link.fault()) : "no leader");
    if (std::exchange(logged_[url], cause) != cause) {
      LogWarning("member is of no use, trying others endpoint={} cause={}", url, cause);
    }
  }
  loop_.Defer([this] { Maintain(); });
}

void Members::Maintain() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const std::shared_ptr<net::ClientCall> call = waiting_.front().call;
    if (call->over()) continue;
    if (Link* link = Choose()) {
      link->Start(call);
    } else if (ticks_ - waiting_.front().since_tick >= kTicksToWaitForLink) {
      call->Fail(absl::UnavailableError(net::kNeverSent));
    } else {
      break;
    }
  }
  DropSurplusLinks();
  DialIfNeeded();
}

void Members::DropSurplusLinks() {
  const bool led_elsewhere = std::ranges::any_of(links_, [](const auto& link) {
    return link->state() == State::kLed && link->time_in_state() >= kHeadStart;
  });
  const Link* chosen = Choose();
  for (const std::unique_ptr<Link>& link : links_) {
    const bool leaderless = link->state() == State::kLeaderless;
    const bool unused = link.get() != chosen && chosen != nullptr && link->idle() &&
                        (leaderless || link->state() == State::kLed);
    if (leaderless && led_elsewhere) {
      link->Lose(errors::NoLeader());
    } else if (unused) {
      link->Lose(absl::CancelledError("not needed"));
    }
  }
  links_.remove_if([](const auto& link) { return link->state() == State::kLost && link->idle(); });
}

void Members::DialIfNeeded() {
  const Link* chosen = Choose();
  if (chosen != nullptr && chosen->state() == State::kLed) return;
  if (Count(State::kDialling) > 0 || ticks_ < next_dial_tick_) return;
  // A member that only lacks room is dialled again.
  if (Count(State::kLed) > 0 && fruitless_dials_ == 0) --turn_;
  const Endpoint& endpoint = endpoints_[turn_ % endpoints_.size()];
  const size_t attempt = turn_++ / endpoints_.size();
  if (++fruitless_dials_ % endpoints_.size() == 0) next_dial_tick_ = ticks_ + kTicksBetweenRounds;
  std::unique_ptr<Link>& link = links_.emplace_back();
  link = std::make_unique<Link>(loop_, options_, endpoint, attempt,
                                [this, &link] { OnChange(*link); });
}

}  // namespace quorate::proxy
