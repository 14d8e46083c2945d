#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/executor.h"
#include "member/common/base/memory_budget.h"
#include "member/common/net/byte_queue.h"

namespace quorate::net {

struct Header {
  // In lower case.
  std::string_view name;
  std::string_view value;
};
using Headers = std::initializer_list<Header>;

std::string PercentDecoded(std::string_view text);

// What the exchanges of one connection share.
struct Remote {
  std::string ip;
  // The common name of the client's verified certificate. Empty if there is none.
  std::string certificate_name;
  // How many exchanges the client may have at once.
  uint32_t streams = 0;
  std::shared_ptr<MemoryBudget> budget;
};

// One HTTP request and its response, over HTTP/1.1 or HTTP/2. Both bodies are streams with
// back-pressure. It may be kept for as long as is convenient; once it is closed, writing to it does
// nothing. Its request counts against the server's budget for as long as it is kept, because
// whoever serves it has a copy. Use it on the loop.
class Exchange {
 public:
  virtual ~Exchange() = default;

  std::string_view method() const { return header(":method"); }
  std::string_view path() const;
  // The decoded values of a query parameter, one for each time that it is given.
  std::vector<std::string> Parameters(std::string_view name) const;
  // The first value of a header whose `name` is given in lower case. Empty if there is none.
  std::string_view header(std::string_view name) const;
  const Remote& remote() const { return *remote_; }
  const std::string& certificate_name() const { return remote_->certificate_name; }
  virtual bool is_http2() const = 0;

  // Whose web pages may read the response, for whoever writes its CORS headers. The text must
  // outlive the exchange's use.
  std::string_view allowed_origin() const { return allowed_origin_; }
  void set_allowed_origin(std::string_view origin) { allowed_origin_ = origin; }

  // The request's body, as far as it has arrived and not been consumed. The client is held back
  // while it is longer than HttpLimits::input_bytes.
  std::string_view input() const { return input_.view(); }
  bool input_ended() const { return input_ended_; }
  virtual void Consume(size_t count) = 0;
  // Lifts the time limit on the request's body, for a stream that the client may keep open.
  // Whoever calls it bounds the number of such streams, and what it keeps of their requests.
  void KeepOpen();
  bool kept_open() const { return deadline_ == Instant::max(); }

  // Whether the request, as far as it has arrived, should be refused to spare the server.
  bool Overloads() const;
  size_t charged() const { return charge_.bytes(); }

  // Answers in one piece. Only HTTP/2 carries trailers.
  virtual void Respond(int status, Headers headers, std::string body, Headers trailers) = 0;

  // Or answers as a stream. Over HTTP/1.1, each Write is one chunk. A writer must hold back while
  // the exchange is congested.
  virtual void Begin(int status, Headers headers) = 0;
  virtual void Write(std::string bytes) = 0;
  virtual void End(Headers trailers) = 0;
  virtual bool congested() const = 0;

  // The response is complete, or the client has gone.
  bool closed() const { return closed_; }

  // Runs `task` once, when input has grown or ended, congestion has eased or the client has gone;
  // now and then also for no reason. It replaces an earlier task, and is dropped if the response
  // ends first, so it may own the exchange.
  void Await(Task task);

 protected:
  Exchange(std::shared_ptr<const Remote> remote, Instant deadline);

  void AddHeader(std::string_view name, std::string_view value);
  size_t header_bytes() const { return head_.size(); }
  bool IsOverdue(Instant now) const { return !input_ended_ && now >= deadline_; }
  void Wake();
  void PopInput(size_t count);
  void PopOutput(size_t count);
  // Call it when the headers are whole, and when a body has grown.
  void Account();
  // Closes the exchange, and returns the task that was waiting, if any.
  Task MarkClosed();

  ByteQueue input_;
  ByteQueue output_;
  bool input_ended_ = false;

 private:
  struct Entry {
    uint32_t offset;
    uint32_t name_size;
    uint32_t value_size;
  };

  // All names and values, end to end.
  std::string head_;
  absl::InlinedVector<Entry, 12> entries_;
  const std::shared_ptr<const Remote> remote_;
  MemoryReservation charge_;
  size_t consumed_ = 0;
  std::string_view allowed_origin_ = "*";
  Instant deadline_;
  bool closed_ = false;
  Task waiting_;
};

// Is given each request once its headers have arrived.
using HttpHandler = std::function<void(const std::shared_ptr<Exchange>&)>;

// Calls `then(exchange)` when the request's body has ended or is longer than `limit`, which is at
// most HttpLimits::input_bytes. That may be at once, or never if the client goes. As soon as the
// request overloads the server it calls `refuse` instead, if there is one, which must answer it.
template <typename Then>
void AwaitBody(const std::shared_ptr<Exchange>& exchange, size_t limit, Then then,
               void (*refuse)(Exchange&) = nullptr) {
  if (exchange->closed()) return;
  if (refuse != nullptr && exchange->Overloads()) return refuse(*exchange);
  if (exchange->input_ended() || exchange->input().size() > limit) return then(exchange);
  exchange->Await([exchange, limit, then, refuse] { AwaitBody(exchange, limit, then, refuse); });
}

}  // namespace quorate::net
