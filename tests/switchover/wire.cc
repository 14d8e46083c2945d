#include "tests/switchover/wire.h"

#include "member/common/base/errors.h"
#include "member/common/net/grpc_channel.h"

namespace quorate::switchover {
namespace {

using namespace std::chrono_literals;
using google::protobuf::Message;

constexpr Duration kBetweenRegions = 25ms;
constexpr Duration kPingInterval = 300ms;

}  // namespace

// One call. It is the server's rpc::Stream, and the events of both ends keep it alive.
class Wire::Exchange final : public rpc::Stream, public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Wire& wire, std::string_view path, OnMessage on_message, Done on_end)
      : world_(wire.target_.world()),
        target_(wire.target_),
        home_(wire.home_),
        caller_(wire.self_),
        caller_machine_(wire.machine_),
        server_(target_.ProcessOn(*target_.machines()[wire.member_])),
        path_(path),
        on_message_(std::move(on_message)),
        on_end_(std::move(on_end)) {}

  // ---- The caller's end

  void Dial() {
    if (server_.expired() || IsCut()) {
      broken_ = true;
      return EndAfter(20ms, absl::UnavailableError(net::kNeverSent));
    }
    Ping();
  }

  void Request(std::string bytes) {
    ToServer([this, bytes = std::move(bytes)](Process& server) { Serve(server, bytes); });
  }

  void HalfClose() {
    ToServer([this](Process&) {
      if (const auto handler = handler_.lock(); handler && !finished_) handler->OnHalfClose();
    });
  }

  void Cancel() {
    over_ = true;
    ToServer([this](Process&) { Hang(); });
  }

  void EndAfter(Duration delay, const absl::Status& status) {
    AtCaller(world_.now() + delay, [this, status] { End(status); });
  }

  // ---- The server's end

  void Send(const Message& response) override { SendEncoded({response.SerializeAsString()}); }

  void SendEncoded(std::initializer_list<std::string_view> parts) override {
    if (finished_) return;
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    ToCaller([this, bytes] { on_message_(bytes); });
  }

  void SendPiece(std::string_view piece, size_t offset, size_t size) override {
    pieces_ += piece;
    if (offset + piece.size() == size) SendEncoded({std::exchange(pieces_, {})});
  }

  bool congested() const override { return false; }
  void HoldInput(bool /*hold*/) override {}

  void Finish(const absl::Status& status) override {
    if (finished_) return;
    ToCaller([this, status] { End(status); });
    Hang();
  }

 private:
  class UnaryCall final : public rpc::Call {
   public:
    UnaryCall(std::shared_ptr<Exchange> exchange, std::string_view request)
        : exchange_(std::move(exchange)), request_(request) {}

    absl::Status Decode(Message& request) override { return proxy::Parse(request_, request); }

   private:
    void SendResponse(Message& response) override {
      SendEncoded(response, {response.SerializeAsString()});
    }
    void SendEncoded(const Message& /*type*/, Pieces response) override {
      exchange_->SendEncoded({Joined(std::move(response))});
      exchange_->Finish(absl::OkStatus());
    }
    void SendError(const absl::Status& status) override { exchange_->Finish(status); }

    const std::shared_ptr<Exchange> exchange_;
    const std::string request_;
  };

  bool IsCut() const { return home_ != nullptr && (home_->cut_off || target_.cut_off); }

  // When a message that is sent now arrives. Unset if it, or an earlier one, is lost.
  std::optional<Instant> Arrival(Instant& last) {
    const Duration usual = home_ != nullptr ? kBetweenRegions : 500us;
    Duration delay = world_.Delay(usual, world_.conditions.slow_network);
    if (!broken_ && IsCut() && world_.rng().Chance(0.5))
      delay += world_.rng().Between(1s, 6s);
    else if (IsCut())
      broken_ = true;
    if (broken_) return std::nullopt;
    return last = std::max(last, world_.now() + delay);
  }

  // A pause of a machine may swap two events, so each event takes the oldest message.
  void ToServer(std::function<void(Process&)> arrive) {
    const std::shared_ptr<Process> server = server_.lock();
    const std::optional<Instant> at = Arrival(last_at_server_);
    if (!server || !at) return;
    to_server_.push_back(std::move(arrive));
    world_.Schedule(server->machine, *at, [self = shared_from_this(), &process = *server] {
      const auto oldest = std::move(self->to_server_.front());
      self->to_server_.pop_front();
      oldest(process);
    });
  }

  void ToCaller(std::function<void()> arrive) {
    const std::optional<Instant> at = Arrival(last_at_caller_);
    if (!at) return;
    to_caller_.push_back(std::move(arrive));
    AtCaller(*at, [this] {
      const auto oldest = std::move(to_caller_.front());
      to_caller_.pop_front();
      oldest();
    });
  }

  void AtCaller(Instant at, std::function<void()> task) {
    if (caller_.expired()) return;
    auto guarded = [self = shared_from_this(), task = std::move(task)] {
      if (!self->over_ && !self->caller_.expired()) task();
    };
    if (caller_machine_ == nullptr) return world_.After(at - world_.now(), std::move(guarded));
    world_.Schedule(*caller_machine_, at, std::move(guarded));
  }

  void Ping() {
    world_.After(kPingInterval, [self = shared_from_this()] {
      const bool lost = self->server_.expired() || self->broken_ || self->IsCut();
      if (lost) self->EndAfter({}, absl::UnavailableError("the connection was lost"));
      if (!lost && !self->over_ && !self->caller_.expired()) return self->Ping();
      if (!self->handler_.expired()) self->Hang();
    });
  }

  void End(const absl::Status& status) {
    over_ = true;
    if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))
      (*caller_.lock())->Switch();
    std::exchange(on_end_, nullptr)(status);
  }

  void Serve(Process& server, const std::string& bytes) {
    if (finished_) return;
    const rpc::Router::Method& method = *server.router.FindGrpc(path_);
    if (!handler_.lock()) {
      const absl::Status available = server.machine.serving()
                                         ? server.backend.check_available(path_)
                                         : absl::UnavailableError(net::kNeverSent);
      if (!available.ok()) return Finish(available);
    }
    if (method.kind == rpc::Router::Kind::kUnary) {
      return method.invoke({}, std::make_unique<UnaryCall>(shared_from_this(), bytes));
    }
    const std::unique_ptr<Message> request(method.request->New());
    QUORATE_CHECK(request->ParseFromString(bytes), "a bad request to {}", path_);
    if (handler_.expired()) {
      rpc::Router::OpenResult opened = method.open({}, *request, *this);
      if (!opened.ok()) return Finish(opened.status());
      // The stream must outlive its handler.
      const std::shared_ptr<rpc::StreamHandler> handler(
          opened->release(), [self = shared_from_this()](rpc::StreamHandler* last) mutable {
            self->finished_ = true;
            std::default_delete<rpc::StreamHandler>()(last);
            self.reset();
          });
      handler_ = handler;
      server.calls.push_back(handler);
    }
    if (method.kind == rpc::Router::Kind::kBidiStream) handler_.lock()->OnRequest(*request);
  }

  // The handler is destroyed in a later turn of the loop.
  void Hang() {
    finished_ = true;
    const std::shared_ptr<Process> server = server_.lock();
    if (!server) return;
    world_.Schedule(server->machine, world_.now(), [self = shared_from_this(), &process = *server] {
      process.calls.remove(self->handler_.lock());
    });
  }

  machines::World& world_;
  const Site& target_;
  const Site* const home_;
  const std::weak_ptr<Wire*> caller_;
  machines::Machine* const caller_machine_;
  const std::weak_ptr<Process> server_;
  const std::string path_;
  OnMessage on_message_;
  Done on_end_;
  std::weak_ptr<rpc::StreamHandler> handler_;
  std::deque<std::function<void(Process&)>> to_server_;
  std::deque<std::function<void()>> to_caller_;
  Instant last_at_server_;
  Instant last_at_caller_;
  std::string pieces_;
  bool broken_ = false;
  bool over_ = false;
  bool finished_ = false;
};

std::shared_ptr<Wire::Exchange> Wire::Begin(std::string_view path, OnMessage on_message,
                                            Done on_end) {
  auto exchange = std::make_shared<Exchange>(*this, path, std::move(on_message), std::move(on_end));
  exchange->Dial();
  return exchange;
}

std::unique_ptr<proxy::Upstream::Stream> Wire::Open(std::string_view path,
                                                    const proxy::Caller& /*caller*/,
                                                    OnMessage on_message, Done on_end) {
  class OpenStream final : public Stream {
   public:
    explicit OpenStream(std::shared_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}
    ~OpenStream() override { exchange_->Cancel(); }

    void Send(const Message& request) override { exchange_->Request(request.SerializeAsString()); }
    void HalfClose() override { exchange_->HalfClose(); }
    void Hold(bool hold) override {
      QUORATE_CHECK(!hold, "the simulation has too little data for that");
    }

   private:
    const std::shared_ptr<Exchange> exchange_;
  };
  return std::make_unique<OpenStream>(Begin(path, std::move(on_message), std::move(on_end)));
}

void Wire::Call(std::string_view path, const proxy::Caller& caller, const Message& request,
                Reply<std::string_view> reply) {
  const auto response = std::make_shared<std::string>();
  const std::shared_ptr<Exchange> exchange = Begin(
      path, [response](std::string_view bytes) { *response = bytes; },
      [response, reply = std::move(reply)](const absl::Status& status) mutable {
        status.ok() ? reply(*response) : reply(status);
      });
  exchange->Request(request.SerializeAsString());
  exchange->HalfClose();
  if (!caller.timeout.empty()) exchange->EndAfter(5s, absl::DeadlineExceededError("no response"));
}

}  // namespace quorate::switchover
