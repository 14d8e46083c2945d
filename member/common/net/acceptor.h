#pragma once

#include <functional>

#include "member/common/net/event_loop.h"
#include "member/common/net/lifetime.h"
#include "member/common/net/socket.h"

namespace quorate::net {

// Accepts connections on a listening socket until it is destroyed. When the process is out of file
// descriptors, the acceptor pauses, and connections wait in the kernel's queue.
class Acceptor {
 public:
  using Handler = std::function<void(Socket socket, const Address& remote)>;

  Acceptor(EventLoop& loop, Socket listening, Handler handler);

 private:
  void Await();
  void AcceptSome();
  void Pause(const absl::Status& cause);

  EventLoop& loop_;
  Socket socket_;
  Poller poller_;
  Handler handler_;
  bool failing_ = false;
  LifetimeToken lifetime_;
};

}  // namespace quorate::net
