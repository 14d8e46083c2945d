#pragma once

#include <string>
#include <utility>

#include "member/common/net/event_loop.h"
#include "member/common/net/socket.h"
#include "tests/fuzz/input.h"

namespace quorate::fuzz {

// The far end of one connection to the code under test. It is a Unix socket, whose bytes arrive
// before the write returns, so that an input always takes the same course.
class Wire {
 public:
  Wire();

  net::EventLoop& loop() { return loop_; }
  // Take one of these: a socket on which the connection waits, or the connection's near end.
  net::Socket Listening() { return std::move(listening_); }
  net::Socket Accepted();

  // Runs the loop. Sends each piece once the other end has processed the last, and then closes.
  void Send(const Parts& pieces);

  const std::string& received() const { return received_; }
  // Whether the other end closed the connection first.
  bool closed_by_peer() const { return closed_by_peer_; }

 private:
  void Turn(const Parts& pieces, size_t next, int idle_turns);
  bool Receive();

  net::EventLoop loop_;
  net::Socket listening_;
  net::Socket far_;
  std::string received_;
  bool closed_by_peer_ = false;
};

}  // namespace quorate::fuzz
