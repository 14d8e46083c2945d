#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/executor.h"
#include "member/common/base/memory_budget.h"
#include "member/common/net/byte_chain.h"
#include "member/common/net/byte_queue.h"

namespace quorate::net {

struct Header {
  // In lower case.
  std::string_view name;
  std::string_view value;
};
using Headers = absl::Span<const Header>;

// The characters in `except` stay escaped.
std::string PercentDecoded(std::string_view text, std::string_view except = "");

// What the exchanges of one connection share.
struct ConnectionInfo {
  std::string ip;
  // The common name of the client's verified certificate. Empty if there is none.
  std::string certificate_name;
  // The maximum number of concurrent exchanges.
  uint32_t streams = 0;
  std::shared_ptr<MemoryBudget> budget;
};

// One HTTP request and its response, over HTTP/1.1 or HTTP/2. Both bodies are streams with
// back-pressure. It may be kept for as long as is convenient; once it is closed, writing to it does
// nothing. The request counts against the server's memory budget for as long as the exchange is
// kept, because the handler has a copy. Use it on the loop.
class Exchange {
 public:
  virtual ~Exchange() {
    if (on_release_) on_release_(written_);
  }

  std::string_view method() const { return header(":method"); }
  // The path and the query, as the client wrote them. The query begins with its "?", or is empty.
  std::string_view raw_path() const;
  std::string_view query() const { return header(":path").substr(raw_path().size()); }
  // The path with its escapes decoded, except those of "/" and "%".
  std::string_view path() const { return decoded_path_.empty() ? raw_path() : decoded_path_; }
  // The decoded values of a query parameter, one for each time that it is given.
  std::vector<std::string> Parameters(std::string_view name) const;
  // The first value of a header whose `name` is given in lower case. Empty if there is none.
  std::string_view header(std::string_view name) const;
  const ConnectionInfo& remote() const { return *remote_; }
  const std::string& certificate_name() const { return remote_->certificate_name; }
  virtual bool is_http2() const = 0;

  // The value for the CORS header Access-Control-Allow-Origin, or empty for no such header. The
  // string must stay valid while the exchange is in use.
  std::string_view allowed_origin() const { return allowed_origin_; }
  void set_allowed_origin(std::string_view origin) { allowed_origin_ = origin; }

  // The request's body, as far as it has arrived and not been consumed. Flow control stops the
  // client while this is longer than HttpLimits::input_bytes.
  std::string_view input() const { return input_.view(); }
  bool input_ended() const { return input_ended_; }
  virtual void Consume(size_t count) = 0;
  // For decompressing: `body` takes the place of the input that has not been consumed.
  void ReplaceInput(std::string body);
  // Lifts the time limit on the request's body, for a stream that the client may keep open. The
  // caller must limit the number of such streams, and how much it keeps of their requests.
  void KeepOpen();
  bool kept_open() const { return deadline_ == Instant::max(); }

  // Whether the request, as far as it has arrived, should be refused because the server is
  // overloaded.
  bool Overloads() const;
  size_t reserved_bytes() const { return reservation_.bytes(); }

  // Sends the complete response. Only HTTP/2 carries trailers.
  virtual void Respond(int status, Headers headers, std::string body, Headers trailers) = 0;

  // Or stream the response with Begin, Write and End. Over HTTP/1.1, each Write is one chunk. The
  // caller must stop writing while the exchange is congested.
  virtual void Begin(int status, Headers headers) = 0;
  virtual void Write(std::string bytes) = 0;
  virtual void End(Headers trailers) = 0;
  virtual bool congested() const = 0;

  // Only an HTTP/1 request can ask for a WebSocket.
  virtual bool wants_websocket() const { return false; }
  // Grants it, or closes the exchange. Call it before the handler returns. The input is then the
  // client's messages, each followed by a newline. Each line of the response is sent as a message,
  // without a status or headers, and no Write may go on after a newline.
  virtual void SwitchToWebSocket(Headers /*headers*/) {}
  // A WebSocket's input has no end of its own. This ends it, and drops all later messages.
  void EndInput() { input_ended_ = true; }

  // The response is complete, or the client has gone.
  bool closed() const { return closed_; }

  // Runs `task` once, when input has grown or ended, congestion has ended, or the client has gone.
  // Spurious wake-ups are possible. The task replaces any earlier task. It is dropped if the
  // response ends first, so it may own the exchange.
  void Await(Task task);
  // When the exchange is destroyed, tells `task` how many bytes of the body were written. Over
  // HTTP/2, the connection keeps the exchange until it has written all, or the client has gone.
  void OnRelease(absl::AnyInvocable<void(size_t)> task) { on_release_ = std::move(task); }

 protected:
  Exchange(std::shared_ptr<const ConnectionInfo> remote, Instant deadline);

  void AddHeader(std::string_view name, std::string_view value);
  bool IsOverdue(Instant now) const { return !input_ended_ && now >= deadline_; }
  void Wake();
  void PopInput(size_t count);
  // Takes the first `count` bytes of the output, and appends them to `out`.
  void MoveOutput(std::string& out, size_t count);
  // Call it when the headers are complete, and when a body has grown.
  void UpdateReservation();
  // Closes the exchange, and returns the task that was waiting, if any.
  Task MarkClosed();

  ByteQueue input_;
  ByteChain output_;
  bool input_ended_ = false;

 private:
  static constexpr size_t kUsualHeaders = 12;

  struct Entry {
    uint32_t offset;
    uint32_t name_size;
    uint32_t value_size;
  };

  // All names and values, end to end.
  std::string head_;
  absl::InlinedVector<Entry, kUsualHeaders> entries_;
  // Empty if the path has no escapes.
  std::string decoded_path_;
  const std::shared_ptr<const ConnectionInfo> remote_;
  MemoryReservation reservation_;
  size_t consumed_ = 0;
  std::string_view allowed_origin_;
  Instant deadline_;
  bool closed_ = false;
  Task waiting_;
  size_t written_ = 0;
  absl::AnyInvocable<void(size_t)> on_release_;
};

// Called for each request once its headers have arrived.
using HttpHandler = std::function<void(const std::shared_ptr<Exchange>&)>;

// Calls `then(exchange)` when the request's body has ended or is longer than `limit`, which is at
// most HttpLimits::input_bytes. That may be at once, or never if the client goes. If `refuse` is
// set, it is called instead as soon as the request overloads the server, and must send the
// response.
template <typename Then>
void AwaitBody(const std::shared_ptr<Exchange>& exchange, size_t limit, Then then,
               void (*refuse)(Exchange&) = nullptr) {
  if (exchange->closed()) return;
  if (refuse != nullptr && exchange->Overloads()) return refuse(*exchange);
  if (exchange->input_ended() || exchange->input().size() > limit) return then(exchange);
  exchange->Await([exchange, limit, then, refuse] { AwaitBody(exchange, limit, then, refuse); });
}

}  // namespace quorate::net
