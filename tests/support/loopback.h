// Sockets on 127.0.0.1 for tests of servers.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <string_view>

#include "member/common/base/check.h"
#include "member/common/net/socket.h"

namespace quorate {

inline net::Socket ListenOnLoopback(const std::string& ip = "127.0.0.1", uint16_t port = 0) {
  net::Socket socket = net::Socket::Bind({.host = ip, .port = port}).value();
  QUORATE_CHECK(socket.Listen().ok(), "cannot listen on {}", ip);
  return socket;
}

// A client that blocks, and sends whatever bytes it is given.
class RawClient {
 public:
  explicit RawClient(uint16_t port)
      : socket_(net::Socket::Dial(*net::Address::Parse("127.0.0.1", port)).value()) {
    socket_.TuneForRequests();
    fcntl(socket_.descriptor(), F_SETFL, 0);
    // The limit only keeps a broken test from hanging.
    const timeval limit{.tv_sec = 60};
    setsockopt(socket_.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  }

  void Send(std::string_view bytes) const {
    send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // What arrives up to and including `end`, or all of it if the connection closes first.
  std::string ReadThrough(std::string_view end) {
    while (unread_.find(end) == std::string::npos) {
      if (!ReadMore()) return std::exchange(unread_, "");
    }
    std::string read = unread_.substr(0, unread_.find(end) + end.size());
    unread_.erase(0, read.size());
    return read;
  }

  std::string ReadToEnd() {
    while (ReadMore()) {
    }
    return std::exchange(unread_, "");
  }

 private:
  bool ReadMore() {
    std::array<char, 64 << 10> buffer;
    const ssize_t size = recv(socket_.descriptor(), buffer.data(), buffer.size(), 0);
    QUORATE_CHECK(size >= 0 || errno != EAGAIN, "the server is silent after {} bytes",
                  unread_.size());
    if (size > 0) unread_.append(buffer.data(), size);
    return size > 0;
  }

  net::Socket socket_;
  std::string unread_;
};

}  // namespace quorate
