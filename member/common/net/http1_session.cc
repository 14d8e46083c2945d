#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "member/common/net/http1_body.h"
#include "member/common/net/http1_head.h"
#include "member/common/net/http_session.h"
#include "member/common/net/websocket_frames.h"

namespace quorate::net {
namespace {

// Copying or encrypting a huge body at once would block the loop.
constexpr size_t kBodyPieceBytes = 256 << 10;

// Some clients send a line end after the body of a POST. Go's net/http skips this many such bytes.
constexpr size_t kStrayLineEndBytes = 4;

// One request. While it is not closed, it may use `context_`.
class Request final : public Exchange {
 public:
  // `on_complete` is called when the response is complete. Its argument says whether another
  // request may follow.
  Request(const SessionContext& context, std::function<void(bool)> on_complete)
      : Exchange(context.remote, Instant::clock::now() + context.limits.request_time),
        context_(context),
        on_complete_(std::move(on_complete)) {}

  bool is_http2() const override { return false; }
  bool congested() const override { return !closed() && context_.connection.congested(); }

  void Consume(size_t count) override {
    PopInput(count);
    if (!closed()) context_.connection.ResumeInput();
  }

  void Respond(int status, Headers headers, std::string body, Headers /*trailers*/) override {
    if (closed()) return;
    last_ = last_ || !input_ended_;
    if (websocket_) {
      context_.connection.Write(TextFrameHeader(body.size(), /*first=*/true, /*last=*/true));
    } else {
      WriteHead(status, headers, fmt::format("content-length: {}\r\n", body.size()));
    }
    if (method() != "HEAD") output_.Push(std::move(body));
    const Task waiting = MarkClosed();
    WriteBodyPiece();
  }

  void Begin(int status, Headers headers) override {
    if (closed() || websocket_) return;
    // HTTP/1.0 has no chunks, and ends a body by closing.
    last_ = last_ || is_http10_;
    WriteHead(status, headers, is_http10_ ? "" : "transfer-encoding: chunked\r\n");
  }

  void Write(std::string bytes) override {
    if (closed() || bytes.empty()) return;
    std::string& out = context_.connection.Output();
    if (websocket_) {
      const bool ends_line = bytes.ends_with('\n');
      if (ends_line) bytes.pop_back();
      const bool begins_line = !std::exchange(inside_line_, !ends_line);
      out.append(TextFrameHeader(bytes.size(), begins_line, ends_line)).append(bytes);
    } else if (is_http10_) {
      out += bytes;
    } else {
      fmt::format_to(std::back_inserter(out), "{:x}\r\n{}\r\n", bytes.size(), bytes);
    }
    context_.connection.UpdateReservation();
  }

  void End(Headers /*trailers*/) override {
    if (closed()) return;
    if (!is_http10_ && !websocket_) context_.connection.Write("0\r\n\r\n");
    const Task waiting = MarkClosed();
    Complete();
  }

  bool wants_websocket() const override { return wants_websocket_; }

  void SwitchToWebSocket(Headers headers) override {
    if (closed()) return;
    if (has_body_) return Reject(400, "a request for a WebSocket must have no body");
    websocket_.emplace();
    is_http10_ = false;
    input_ended_ = false;
    last_ = true;
    WriteHead(101, headers, "upgrade: websocket\r\n");
  }

  // The rest is for the session.
  using Exchange::IsOverdue;
  using Exchange::Wake;

  bool WantsInput() const {
    if (closed() || input_.size() > context_.limits.input_bytes) return false;
    // A client that does not read must not make us queue ever more pongs.
    return websocket_ ? !congested() : !input_ended_;
  }
  void MakeLast() { last_ = true; }

  void ContinueBody() {
    if (!output_.empty() && !context_.connection.congested()) WriteBodyPiece();
  }

  // Returns how many bytes were consumed.
  size_t Parse(std::string_view bytes) {
    size_t taken = body_ ? 0 : ParseHead(bytes);
    if (body_) taken += websocket_ ? ParseFrames(bytes) : ParseBody(bytes.substr(taken));
    UpdateReservation();
    return taken;
  }

  void Report(const std::shared_ptr<Exchange>& self) {
    if (closed() || !body_) return;
    if (std::exchange(announced_, true)) return Wake();
    // This OPTIONS is about the server itself, so no handler has a say.
    if (header(":path") == "*") return Respond(200, {}, "", {});
    context_.handler(self);
    if (expects_continue_ && !input_ended_ && !responding_) {
      context_.connection.Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }

  void Reject(int status, std::string_view cause) {
    last_ = true;
    if (websocket_) {
      context_.connection.Write(CloseFrame(CloseCode::kPolicyViolation, cause));
    } else if (!responding_) {
      const std::string body = fmt::format("{} {}: {}\n", status, ReasonPhrase(status), cause);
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
  size_t ParseHead(std::string_view bytes) {
    const auto parsed = ParseRequestHead(bytes, context_.limits.header_bytes,
                                         std::exchange(head_seen_, bytes.size()));
    if (const auto* refusal = std::get_if<HttpRefusal>(&parsed)) {
      Reject(refusal->status, refusal->cause);
    }
    const auto* head = std::get_if<RequestHead>(&parsed);
    if (head == nullptr) return 0;
    AddHeader(":method", head->method);
    AddHeader(":path", head->target);
    if (!head->authority.empty()) AddHeader(":authority", head->authority);
    for (const auto& [name, value] : head->fields) AddHeader(name, value);
    is_http10_ = head->is_http10;
    last_ = last_ || !head->keep_alive;
    expects_continue_ = head->expects_continue;
    wants_websocket_ = head->wants_websocket;
    body_.emplace(*head);
    has_body_ = !body_->done();
    return head->size;
  }

  size_t ParseBody(std::string_view bytes) {
    const absl::StatusOr<size_t> taken = body_->Decode(bytes, input_.back());
    input_ended_ = taken.ok() && body_->done();
    if (!taken.ok()) Reject(400, Message(taken.status()));
    return taken.value_or(0);
  }

  size_t ParseFrames(std::string_view bytes) {
    std::string unwanted;
    std::string replies;
    const size_t taken = websocket_->Read(bytes, input_ended_ ? unwanted : input_.back(), replies);
    if (!replies.empty()) context_.connection.Write(replies);
    if (websocket_->closed()) {
      Abandon();
      on_complete_(false);
    }
    return taken;
  }

  void WriteHead(int status, Headers headers, std::string_view framing) {
    responding_ = true;
    std::string& out = context_.connection.Output();
    AppendStatusLine(status, is_http10_, out);
    for (const Header& header : headers) {
      out.append(header.name).append(": ").append(header.value).append("\r\n");
    }
    out.append(framing).append(ConnectionHeader()).append("\r\n");
  }

  std::string_view ConnectionHeader() const {
    if (websocket_) return "connection: Upgrade\r\n";
    if (last_) return "connection: close\r\n";
    return is_http10_ ? "connection: keep-alive\r\n" : "";
  }

  void WriteBodyPiece() {
    MoveOutput(context_.connection.Output(), std::min<size_t>(output_.size(), kBodyPieceBytes));
    if (output_.empty()) Complete();
  }

  void Complete() {
    if (websocket_) context_.connection.Write(CloseFrame(CloseCode::kNormal, ""));
    on_complete_(!last_ && input_ended_);
  }

  const SessionContext& context_;
  std::function<void(bool)> on_complete_;
  // How much of an incomplete head waits in the connection's input.
  size_t head_seen_ = 0;
  // Set once the head is complete.
  std::optional<BodyDecoder> body_;
  std::optional<WebSocketReader> websocket_;
  bool is_http10_ = false;
  bool has_body_ = false;
  bool expects_continue_ = false;
  bool wants_websocket_ = false;
  // No request may follow on this connection.
  bool last_ = false;
  bool announced_ = false;
  bool responding_ = false;
  // A WebSocket message has been sent only in part.
  bool inside_line_ = false;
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

  // A client that has only stopped sending looks the same as a client that has gone. So it gets the
  // responses that come soon, but a stream or a wait for a lock ends at once.
  bool OnEndOfInput() override {
    Connection& connection = context_.connection;
    const std::shared_ptr<Request> request = request_;
    const bool unanswered = request && !request->closed();
    if (unanswered && request->kept_open()) return false;
    give_up_at_ = Instant::clock::now() + context_.limits.half_closed_time;
    if (connection.paused()) return true;
    if (!request) {
      connection.Finish();
    } else if (unanswered && !request->input_ended()) {
      request->Reject(400, "the request is incomplete");
    } else {
      request->MakeLast();
    }
    return true;
  }

  void OnFlush() override {
    if (const std::shared_ptr<Request> request = request_) request->ContinueBody();
    if (!request_ || request_->WantsInput()) context_.connection.ResumeInput();
    if (request_) context_.loop.Defer([request = request_] { request->Wake(); });
  }

  void Visit(Visitor visit) const override {
    if (request_) visit(*request_);
  }

  void Expire(Instant now) override {
    const std::shared_ptr<Request> request = request_;
    if (!request || request->closed()) return;
    if (request->IsOverdue(now)) return request->Reject(408, "the request took too long");
    if (now >= give_up_at_)
      context_.connection.Close(absl::UnavailableError("the client has gone"));
  }

  void Drain() override {
    if (request_) return request_->MakeLast();
    context_.connection.Finish();
  }

 private:
  size_t Feed(std::string_view bytes) {
    if (!request_) {
      if (stray_bytes_left_ > 0 && (bytes.starts_with('\r') || bytes.starts_with('\n'))) {
        --stray_bytes_left_;
        return 1;
      }
      request_ = std::make_shared<Request>(context_, [this](bool more) { OnComplete(more); });
    }
    const std::shared_ptr<Request> request = request_;
    const size_t taken = request->Parse(bytes);
    request->Report(request);
    return taken;
  }

  void OnComplete(bool more) {
    stray_bytes_left_ = request_->method() == "POST" ? kStrayLineEndBytes : 0;
    request_.reset();
    if (!more) context_.connection.Finish();
  }

  const SessionContext context_;
  std::shared_ptr<Request> request_;
  size_t stray_bytes_left_ = 0;
  // Set once the client has stopped sending.
  Instant give_up_at_ = Instant::max();
};

}  // namespace

std::unique_ptr<HttpSession> NewHttp1Session(const SessionContext& context) {
  return std::make_unique<Http1Session>(context);
}

}  // namespace quorate::net
