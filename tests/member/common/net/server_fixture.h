#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <optional>

#include "member/common/net/http_server.h"
#include "tests/support/loop_thread.h"
#include "tests/support/loopback.h"

namespace quorate::net {

// Writes `count` times `piece`, as fast as the client takes them, and then calls `end`.
inline void Pump(const std::shared_ptr<Exchange>& exchange, const std::string& piece, int& written,
                 int count, const std::function<void(Exchange&)>& end) {
  for (; written < count && !exchange->congested(); ++written) exchange->Write(piece);
  if (written == count) return end(*exchange);
  exchange->Await([=, &written] { Pump(exchange, piece, written, count, end); });
}

class ServerFixture : public testing::Test {
 protected:
  // Called on the loop, for every path but /hold.
  virtual void Handle(const std::shared_ptr<Exchange>& exchange) = 0;

  void Start(HttpLimits limits = {}, TlsContext* tls = nullptr) {
    Socket socket = ListenOnLoopback();
    port_ = socket.local_address().port();
    thread_.Run([&] {
      server_.emplace(thread_.loop(), limits, [this](const std::shared_ptr<Exchange>& exchange) {
        if (exchange->path() != "/hold") return Handle(exchange);
        held_ = exchange;
      });
      server_->Serve(std::move(socket), tls);
    });
  }

  void TearDown() override { thread_.Stop(); }

  LoopThread thread_;
  std::optional<HttpServer> server_;
  uint16_t port_ = 0;
  // The latest request for /hold, which is left to the test.
  std::shared_ptr<Exchange> held_;
  int pumped_ = 0;
};

}  // namespace quorate::net
