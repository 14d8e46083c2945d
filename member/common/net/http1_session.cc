// Boost 1.74's Asio uses <utility> without including it.
// clang-format off
#include <utility>
// clang-format on

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <iterator>
#include <limits>

#include "member/common/net/http_session.h"

namespace quorate::net {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastView = boost::beast::string_view;

// Copying or encrypting a huge body at once would block the loop.
constexpr size_t kBodyPieceBytes = 256 << 10;

std::string_view View(BeastView text) { return {text.data(), text.size()}; }

// One request, which is also its own parser. While it is not closed, it may use `context_`.
class Request final : public Exchange, private http::basic_parser<true> {
 public:
  // `on_complete` is called when the response is complete. Its argument says whether another
  // request may follow.
  Request(const SessionContext& context, std::function<void(bool)> on_complete)
      : Exchange(context.remote, Instant::clock::now() + context.limits.request_time),
        context_(context),
        on_complete_(std::move(on_complete)) {
    eager(true);
    header_limit(context.limits.header_bytes);
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  bool is_http2() const override { return false; }
  bool congested() const override { return !closed() && context_.connection.congested(); }

  void Consume(size_t count) override {
    PopInput(count);
    if (!closed()) context_.connection.ResumeInput();
  }

  void Respond(int status, Headers headers, std::string body, Headers /*trailers*/) override {
    if (closed()) return;
    last_ = last_ || !input_ended_;
    WriteHead(status, headers, fmt::format("content-length: {}\r\n", body.size()));
    if (method() != "HEAD") output_.Push(std::move(body));
    const Task waiting = MarkClosed();
    WriteBodyPiece();
  }

  void Begin(int status, Headers headers) override {
    if (closed()) return;
    // HTTP/1.0 has no chunks, and ends a body by closing.
    last_ = last_ || is_http10_;
    WriteHead(status, headers, is_http10_ ? "" : "transfer-encoding: chunked\r\n");
  }

  void Write(std::string bytes) override {
    if (closed() || bytes.empty()) return;
    std::string& out = context_.connection.Output();
    if (is_http10_) {
      out += bytes;
    } else {
      fmt::format_to(std::back_inserter(out), "{:x}\r\n{}\r\n", bytes.size(), bytes);
    }
    context_.connection.UpdateReservation();
  }

  void End(Headers /*trailers*/) override {
    if (closed()) return;
    if (!is_http10_) context_.connection.Write("0\r\n\r\n");
    const Task waiting = MarkClosed();
    Complete();
  }

  // The rest is for the session.
  using Exchange::IsOverdue;
  using Exchange::Wake;

  bool WantsInput() const {
    return !closed() && !input_ended_ && input_.size() <= context_.limits.input_bytes;
  }
  void MakeLast() { last_ = true; }

  void ContinueBody() {
    if (!output_.empty() && !context_.connection.congested()) WriteBodyPiece();
  }

  // Returns how many bytes were consumed.
  size_t Parse(std::string_view bytes) {
    error_code error;
    const size_t taken = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    UpdateReservation();
    if (error == http::error::need_more) {
      if (bytes.size() - taken <= context_.limits.header_bytes) return taken;
      error = http::error::header_limit;
    }
    if (error) Reject(error == http::error::header_limit ? 431 : 400, error.message());
    return taken;
  }

  void Report(const std::shared_ptr<Exchange>& self) {
    if (closed() || !is_header_done()) return;
    if (std::exchange(announced_, true)) return Wake();
    if (!input_ended_ && absl::EqualsIgnoreCase(AbslView(header("expect")), "100-continue")) {
      context_.connection.Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    context_.handler(self);
  }

  void Reject(int status, std::string_view cause) {
    last_ = true;
    if (!responding_) {
      const std::string body = fmt::format("{}\n", cause);
      WriteHead(status, {{"content-type", "text/plain; charset=utf-8"}},
                fmt::format("content-length: {}\r\n", body.size()));
      context_.connection.Write(body);
    }
    Abandon();
    on_complete_(false);
  }

  void Abandon() {
    if (Task waiting = MarkClosed()) context_.loop.Defer(std::move(waiting));
  }

 private:
  void WriteHead(int status, Headers headers, std::string_view framing) {
    responding_ = true;
    std::string& out = context_.connection.Output();
    fmt::format_to(std::back_inserter(out), "HTTP/1.1 {} {}\r\n", status,
                   View(http::obsolete_reason(http::int_to_status(status))));
    for (const Header& header : headers) {
      out.append(header.name).append(": ").append(header.value).append("\r\n");
    }
    out.append(framing).append(last_ ? "connection: close\r\n\r\n" : "\r\n");
  }

  void WriteBodyPiece() {
    const std::string_view piece = output_.view().substr(0, kBodyPieceBytes);
    context_.connection.Write(piece);
    PopOutput(piece.size());
    if (output_.empty()) Complete();
  }

  void Complete() { on_complete_(!last_ && input_ended_); }

  void on_request_impl(http::verb /*verb*/, BeastView method, BeastView target, int version,
                       error_code& /*error*/) override {
    AddHeader(":method", View(method));
    AddHeader(":path", View(target));
    is_http10_ = version < 11;
  }

  void on_field_impl(http::field /*field*/, BeastView name, BeastView value,
                     error_code& error) override {
    AddHeader(absl::AsciiStrToLower(AbslView(View(name))), View(value));
    if (header_bytes() > context_.limits.header_bytes) error = http::error::header_limit;
  }

  void on_header_impl(error_code& /*error*/) override {
    last_ = last_ || is_http10_ || !keep_alive();
  }

  size_t on_body_impl(BeastView bytes, error_code& /*error*/) override {
    input_.back().append(View(bytes));
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remaining*/, BeastView bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_finish_impl(error_code& /*error*/) override { input_ended_ = true; }

  void on_response_impl(int /*status*/, BeastView /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*size*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, BeastView /*extensions*/,
                            error_code& /*error*/) override {}

  const SessionContext& context_;
  std::function<void(bool)> on_complete_;
  bool is_http10_ = false;
  // No request may follow on this connection.
  bool last_ = false;
  bool announced_ = false;
  bool responding_ = false;
};

// Serves one request at a time. A pipelined request waits in the connection's input.
class Http1Session final : public HttpSession {
 public:
  explicit Http1Session(const SessionContext& context) : context_(context) {}

  ~Http1Session() override {
    if (request_) request_->Abandon();
  }

  size_t OnInput(std::string_view bytes, Instant /*now*/) override {
    Connection& connection = context_.connection;
    if (!connection.open()) return bytes.size();
    if (request_ ? request_->WantsInput() : !connection.congested()) return Feed(bytes);
    connection.PauseInput();
    return 0;
  }

  void OnFlush() override {
    if (const std::shared_ptr<Request> request = request_) request->ContinueBody();
    if (!request_) return context_.connection.ResumeInput();
    context_.loop.Defer([request = request_] { request->Wake(); });
  }

  void Visit(Visitor visit) const override {
    if (request_) visit(*request_);
  }

  void Expire(Instant now) override {
    const std::shared_ptr<Request> request = request_;
    if (request && request->IsOverdue(now)) request->Reject(408, "the request took too long");
  }

  void Drain() override {
    if (request_) return request_->MakeLast();
    context_.connection.Finish();
  }

 private:
  size_t Feed(std::string_view bytes) {
    if (!request_) {
      request_ = std::make_shared<Request>(context_, [this](bool more) { OnComplete(more); });
    }
    const std::shared_ptr<Request> request = request_;
    const size_t taken = request->Parse(bytes);
    request->Report(request);
    return taken;
  }

  void OnComplete(bool more) {
    request_.reset();
    if (!more) context_.connection.Finish();
  }

  const SessionContext context_;
  std::shared_ptr<Request> request_;
};

}  // namespace

std::unique_ptr<HttpSession> NewHttp1Session(const SessionContext& context) {
  return std::make_unique<Http1Session>(context);
}

}  // namespace quorate::net
