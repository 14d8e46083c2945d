#include "member/common/net/acceptor.h"

#include <cerrno>

#include "member/common/base/log.h"

namespace quorate::net {
namespace {

// A burst of new connections must not starve the open connections.
constexpr int kAcceptsPerTurn = 32;
constexpr Duration kPause = std::chrono::milliseconds(50);

}  // namespace

Acceptor::Acceptor(EventLoop& loop, Socket listening, Handler handler)
    : loop_(loop),
      socket_(std::move(listening)),
      poller_(loop, socket_.descriptor()),
      handler_(std::move(handler)) {
  Await();
}

void Acceptor::Await() {
  poller_.WhenReadable([this] { AcceptSome(); });
}

void Acceptor::AcceptSome() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    sockaddr_storage storage{};
    auto* remote = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const int accepted = accept4(socket_.descriptor(), remote, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0) {
      if (errno == EAGAIN || errno == ECONNABORTED) break;
      return Pause(SocketError("accept"));
    }
    failing_ = false;
    handler_(Socket(accepted), Address(remote, size));
  }
  Await();
}

void Acceptor::Pause(const absl::Status& cause) {
  if (!std::exchange(failing_, true)) {
    LogWarning("cannot accept connections, will retry address={} cause={}",
               socket_.local_address().ToString(), Message(cause));
  }
  loop_.After(kPause, lifetime_.Guard([this] { Await(); }));
}

}  // namespace quorate::net
