#include "member/common/client/connection.h"

#include <optional>
#include <thread>

#include "member/common/client/tls_context.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/grpc_channel.h"

namespace quorate::client {
namespace {

// A page of past values, and one more of the largest size.
constexpr size_t kLargestReply = 128 << 20;

// `reply` is called once and then destroyed, which releases what it captured.
std::shared_ptr<net::ClientCall> NewUnaryCall(const char* path, Reply<std::string> reply) {
  auto response = std::make_shared<absl::StatusOr<std::string>>(
      absl::InternalError("the member sent no reply"));
  return std::make_shared<net::ClientCall>(
      path, net::ClientCall::Metadata(),
      [response](std::string_view message) { *response = std::string(message); },
      [response, reply = std::move(reply)](const absl::Status& status) mutable {
        if (!status.ok()) *response = status;
        std::exchange(reply, nullptr)(std::move(*response));
      });
}

}  // namespace

struct Dispatcher::State {
  TlsContextCache tls_contexts;
  net::EventLoop loop;
  std::thread thread{[this] { loop.Run(); }};
};

// Used only on the dispatcher's thread.
struct Connection::Link {
  absl::Status Dial();
  void Start(const std::shared_ptr<net::ClientCall>& call, Duration deadline);

  Dispatcher::State& dispatcher;
  const Endpoint endpoint;
  std::optional<Credentials> credentials;  // Until they are loaded.
  std::shared_ptr<const ClientTlsContext> tls;
  std::shared_ptr<net::GrpcChannel> channel;
};

absl::Status Connection::Link::Dial() {
  if (tls == nullptr) {
    QUORATE_ASSIGN_OR_RETURN(tls, dispatcher.tls_contexts.For(*credentials));
    credentials.reset();
  }
  QUORATE_ASSIGN_OR_RETURN(const net::Address address,
                           net::Address::Parse(endpoint.address, endpoint.port));
  QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Dial(address));
  channel = std::make_shared<net::GrpcChannel>(dispatcher.loop, std::move(socket),
                                               tls->Connect(endpoint.name), address.ToString(),
                                               kLargestReply);
  return absl::OkStatus();
}

void Connection::Link::Start(const std::shared_ptr<net::ClientCall>& call, Duration deadline) {
  if (channel == nullptr || !channel->fault().ok()) {
    const absl::Status dialled = Dial();
    if (!dialled.ok()) return call->Fail(absl::UnavailableError(dialled.message()));
  }
  channel->Start(call);
  // The timer holds the channel, so that the call outlives the Connection.
  dispatcher.loop.After(deadline, [call, deadline, channel = channel] {
    if (call->over()) return;
    call->Fail(
        absl::DeadlineExceededError(fmt::format("no answer within {} ms", Milliseconds(deadline))));
  });
}

Dispatcher::Dispatcher() : state_(std::make_unique<State>()) {}

Dispatcher::~Dispatcher() {
  state_->loop.Post([this] { state_->loop.Stop(); });
  state_->thread.join();
}

Connection::Connection(Dispatcher& dispatcher, const Endpoint& endpoint,
                       const Credentials& credentials)
    : link_(new Link{*dispatcher.state_, endpoint, credentials}, [](Link* link) {
        link->dispatcher.loop.Post([owned = std::unique_ptr<Link>(link)] {});
      }) {}

std::future<absl::StatusOr<std::string>> Connection::StartEncoded(const char* path,
                                                                  const std::string& request,
                                                                  Duration deadline) const {
  std::promise<absl::StatusOr<std::string>> promise;
  auto result = promise.get_future();
  Send(path, request, deadline,
       [promise = std::move(promise)](absl::StatusOr<std::string> bytes) mutable {
         promise.set_value(std::move(bytes));
       });
  return result;
}

void Connection::Send(const char* path, const std::string& request, Duration deadline,
                      Reply<std::string> reply) const {
  std::shared_ptr<net::ClientCall> call = NewUnaryCall(path, std::move(reply));
  call->Send(request);
  call->HalfClose();
  link_->dispatcher.loop.Post(
      [link = link_, call = std::move(call), deadline] { link->Start(call, deadline); });
}

}  // namespace quorate::client
