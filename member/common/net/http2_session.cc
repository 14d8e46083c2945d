#include <absl/container/flat_hash_map.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "member/common/base/check.h"
#include "member/common/net/http2.h"
#include "member/common/net/http_session.h"
#include "member/common/net/request_check.h"

namespace quorate::net {
namespace {

constexpr int32_t kStreamWindow = 1 << 20;
constexpr int32_t kConnectionWindow = 16 << 20;
constexpr size_t kStreamCongestion = 64 << 10;
constexpr size_t kFrameHeaderBytes = 9;
// What HTTP/2 counts for a header beside its name and value.
constexpr size_t kHeaderOverhead = 32;
constexpr size_t kUsualHeaderCost = 2 << 10;
// The most input that is processed at once. Even this much can hold some hundreds of requests.
constexpr size_t kInputStep = 8 << 10;
// A client that resets more streams than this gets a GOAWAY. The burst lets a client cancel all its
// calls at once, which nghttp2's default of 1,000 does not.
constexpr uint64_t kResetBurst = 20000;
constexpr uint64_t kResetsPerSecond = 1000;

// What the streams of one connection share.
struct Shared : SessionContext {
  nghttp2_session* session = nullptr;
};

// An exchange that is not closed may use `shared_`.
class Stream final : public Exchange {
 public:
  Stream(Shared& shared, int32_t id, Instant deadline)
      : Exchange(shared.remote, deadline), shared_(shared), id_(id) {}

  bool is_http2() const override { return true; }
  bool congested() const override { return output_.size() >= kStreamCongestion; }

  void Consume(size_t count) override {
    PopInput(count);
    if (closed()) return;
    if (withheld_ > 0) shared_.connection.RequestFlush();
    OpenWindow();
  }

  void Respond(int status, Headers headers, std::string body, Headers trailers) override {
    if (closed()) return;
    const bool has_body = (!body.empty() || trailers.size() > 0) && method() != "HEAD";
    SubmitHead(status, headers, has_body);
    if (has_body) output_.Push(std::move(body));
    UpdateReservation();
    Seal(trailers);
  }

  void Begin(int status, Headers headers) override {
    if (!closed()) SubmitHead(status, headers, /*has_body=*/true);
  }

  void Write(std::string bytes) override {
    if (closed()) return;
    output_.Push(std::move(bytes));
    UpdateReservation();
    ResumeOutput();
  }

  void End(Headers trailers) override {
    if (closed()) return;
    ResumeOutput();
    Seal(trailers);
  }

  // The rest is for the session.
  using Exchange::IsOverdue;

  // False if the stream has been reset.
  bool TakeField(const nghttp2_frame& frame, std::string_view name, std::string_view value) {
    const bool is_header = frame.headers.cat == NGHTTP2_HCAT_REQUEST;
    header_cost_ += name.size() + value.size() + kHeaderOverhead;
    if (header_cost_ > shared_.limits.header_bytes) {
      Reset(NGHTTP2_ENHANCE_YOUR_CALM);
      return false;
    }
    if (!(is_header ? check_.TakeHeader(name, value) : RequestCheck::TakeTrailer(name, value))) {
      Reset(NGHTTP2_PROTOCOL_ERROR);
      return false;
    }
    if (is_header) AddHeader(name, value);
    // The headers may never end.
    if (header_cost_ > kUsualHeaderCost) UpdateReservation();
    return true;
  }

  void TakeInput(std::string_view bytes) {
    if (closed()) return;
    if (!check_.TakeBody(bytes.size())) return Reset(NGHTTP2_PROTOCOL_ERROR);
    input_.back().append(bytes);
    UpdateReservation();
    withheld_ += bytes.size();
    OpenWindow();
  }

  // A frame of headers, data or trailers has arrived in full.
  void EndFrame(const nghttp2_frame& frame) {
    if (EndsStream(frame)) input_ended_ = true;
    if (closed()) return;
    bool well_formed = !input_ended_ || check_.EndRequest();
    if (frame.hd.type == NGHTTP2_HEADERS) {
      UpdateReservation();
      well_formed &= frame.headers.cat == NGHTTP2_HCAT_REQUEST ? check_.EndHeaders() : input_ended_;
    }
    if (!well_formed) Reset(NGHTTP2_PROTOCOL_ERROR);
  }

  // True unless the stream already waits for Report.
  bool MarkChanged() { return !std::exchange(changed_, true); }

  void Report(const std::shared_ptr<Exchange>& self) {
    changed_ = false;
    if (closed()) return;
    if (std::exchange(announced_, true)) return Wake();
    shared_.handler(self);
  }

  void WriteFrame(const uint8_t* header, size_t size) {
    MoveOutput(shared_.connection.Output().append(AsText(header, kFrameHeaderBytes)), size);
  }

  void Reset(uint32_t code) {
    nghttp2_submit_rst_stream(shared_.session, NGHTTP2_FLAG_NONE, id_, code);
    shared_.connection.RequestFlush();
    Abandon();
  }

  // nghttp2 has forgotten the stream.
  void Detach() {
    Abandon();
    output_ = {};
    PopInput(input_.size());
  }

 private:
  void Abandon() {
    if (Task waiting = MarkClosed()) shared_.loop.Defer(std::move(waiting));
  }

  void OpenWindow() {
    if (input_.size() > shared_.limits.input_bytes) return;
    nghttp2_session_consume_stream(shared_.session, id_, std::exchange(withheld_, 0));
  }

  void SubmitHead(int status, Headers headers, bool has_body) {
    const std::string code = std::to_string(status);
    Fields fields = {Field(":status", code)};
    for (const Header& header : headers) fields.push_back(Field(header.name, header.value));
    const nghttp2_data_provider body{.source = {.ptr = this}, .read_callback = OnBodyWanted};
    nghttp2_submit_response(shared_.session, id_, fields.data(), fields.size(),
                            has_body ? &body : nullptr);
    shared_.connection.RequestFlush();
  }

  void ResumeOutput() {
    if (std::exchange(starved_, false)) nghttp2_session_resume_data(shared_.session, id_);
    shared_.connection.RequestFlush();
  }

  void Seal(Headers trailers) {
    for (const Header& trailer : trailers) trailers_.emplace_back(trailer.name, trailer.value);
    output_ended_ = true;
    MarkClosed();
  }

  static ssize_t OnBodyWanted(nghttp2_session* /*session*/, int32_t /*id*/, uint8_t* /*buffer*/,
                              size_t room, uint32_t* flags, nghttp2_data_source* source,
                              void* /*user*/) {
    return static_cast<Stream*>(source->ptr)->PlanFrame(room, *flags);
  }

  // Says how long the next frame is; WriteFrame then takes its bytes without a copy in between.
  ssize_t PlanFrame(size_t room, uint32_t& flags) {
    if (output_.empty() && !output_ended_) {
      starved_ = true;
      return NGHTTP2_ERR_DEFERRED;
    }
    flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (output_ended_ && output_.size() <= room) {
      flags |= NGHTTP2_DATA_FLAG_EOF;
      if (!trailers_.empty()) {
        flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        SubmitTrailers();
      }
    }
    return static_cast<ssize_t>(std::min(room, output_.size()));
  }

  void SubmitTrailers() {
    Fields fields;
    for (const auto& [name, value] : trailers_) fields.push_back(Field(name, value));
    nghttp2_submit_trailer(shared_.session, id_, fields.data(), fields.size());
  }

  Shared& shared_;
  const int32_t id_;
  RequestCheck check_;
  absl::InlinedVector<std::pair<std::string, std::string>, 1> trailers_;
  size_t header_cost_ = 0;
  // Input bytes that have not yet been returned to the client's flow control window.
  size_t withheld_ = 0;
  bool announced_ = false;
  bool changed_ = false;
  bool starved_ = false;
  bool output_ended_ = false;
};

// Handlers run only after nghttp2 has returned. So they never re-enter nghttp2, and a small request
// is complete by the time that they see it.
class Http2Session final : public HttpSession {
 public:
  explicit Http2Session(const SessionContext& context) : shared_{context} {
    nghttp2_option* options = nullptr;
    QUORATE_CHECK(nghttp2_option_new(&options) == 0, "out of memory");
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_stream_reset_rate_limit(options, kResetBurst, kResetsPerSecond);
    // RequestCheck replaces nghttp2's own checks.
    nghttp2_option_set_no_http_messaging(options, 1);
    const int error = nghttp2_session_server_new2(&shared_.session, Callbacks(), this, options);
    nghttp2_option_del(options);
    QUORATE_CHECK(error == 0, "cannot start HTTP/2: {}", nghttp2_strerror(error));
    SubmitSettings();
  }

  ~Http2Session() override {
    for (const auto& [id, stream] : streams_) stream->Detach();
    nghttp2_session_del(shared_.session);
  }

  size_t OnInput(std::string_view bytes, Instant now) override {
    Connection& connection = shared_.connection;
    if (!connection.open()) return bytes.size();
    bytes = bytes.substr(0, kInputStep);
    deadline_ = now + shared_.limits.request_time;
    const ssize_t result = nghttp2_session_mem_recv(
        shared_.session, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    if (result < 0) {
      Fail(static_cast<int>(result));
      return bytes.size();
    }
    ReportChanges();
    if (nghttp2_session_want_write(shared_.session) != 0 || IsOver()) connection.RequestFlush();
    // A client that does not read must not make us queue ever more for it.
    if (connection.congested()) connection.PauseInput();
    return bytes.size();
  }

  void OnFlush() override {
    shared_.connection.ResumeInput();
    if (const int error = nghttp2_session_send(shared_.session)) return Fail(error);
    if (!changed_.empty()) shared_.loop.Defer(lifetime_.Guard([this] { ReportChanges(); }));
    if (IsOver()) shared_.connection.Finish();
  }

  void Visit(Visitor visit) const override {
    for (const auto& [id, stream] : streams_) visit(*stream);
  }

  void Expire(Instant now) override {
    for (const auto& [id, stream] : streams_) {
      if (!stream->closed() && stream->IsOverdue(now)) stream->Reset(NGHTTP2_CANCEL);
    }
  }

  void Drain() override {
    nghttp2_submit_goaway(shared_.session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(shared_.session),
                          NGHTTP2_NO_ERROR, nullptr, 0);
    shared_.connection.RequestFlush();
  }

 private:
  // Turns a method into a callback of nghttp2, whose last argument is the session.
  template <auto kMethod, typename... Args>
  static auto Bind() {
    return +[](nghttp2_session* /*session*/, Args... args, void* self) {
      return (static_cast<Http2Session*>(self)->*kMethod)(args...);
    };
  }

  static const nghttp2_session_callbacks* Callbacks() {
    using Self = Http2Session;
    using Frame = const nghttp2_frame*;
    using Bytes = const uint8_t*;
    static const nghttp2_session_callbacks* const kCallbacks = [] {
      nghttp2_session_callbacks* all = nullptr;
      QUORATE_CHECK(nghttp2_session_callbacks_new(&all) == 0, "out of memory");
      nghttp2_session_callbacks_set_on_begin_headers_callback(all, Bind<&Self::OnBegin, Frame>());
      nghttp2_session_callbacks_set_on_header_callback(
          all, Bind<&Self::OnHeader, Frame, Bytes, size_t, Bytes, size_t, uint8_t>());
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
          all, Bind<&Self::OnData, uint8_t, int32_t, Bytes, size_t>());
      nghttp2_session_callbacks_set_on_frame_recv_callback(all, Bind<&Self::OnReceived, Frame>());
      nghttp2_session_callbacks_set_on_frame_send_callback(all, Bind<&Self::OnSent, Frame>());
      nghttp2_session_callbacks_set_on_stream_close_callback(
          all, Bind<&Self::OnStreamClosed, int32_t, uint32_t>());
      nghttp2_session_callbacks_set_send_callback(all, Bind<&Self::Send, Bytes, size_t, int>());
      nghttp2_session_callbacks_set_send_data_callback(
          all, Bind<&Self::SendBody, nghttp2_frame*, Bytes, size_t, nghttp2_data_source*>());
      return all;
    }();
    return kCallbacks;
  }

  void SubmitSettings() {
    const std::array<nghttp2_settings_entry, 3> settings = {{
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, shared_.limits.streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<uint32_t>(shared_.limits.header_bytes)},
    }};
    nghttp2_submit_settings(shared_.session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(shared_.session, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
  }

  int OnBegin(const nghttp2_frame* frame) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    const int32_t id = frame->hd.stream_id;
    streams_.emplace(id, std::make_shared<Stream>(shared_, id, deadline_));
    return 0;
  }

  int OnHeader(const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
               const uint8_t* value, size_t value_size, uint8_t /*flags*/) {
    Stream* stream = Find(frame->hd.stream_id);
    const bool taken = stream == nullptr || stream->TakeField(*frame, AsText(name, name_size),
                                                              AsText(value, value_size));
    return taken ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  int OnData(uint8_t /*flags*/, int32_t id, const uint8_t* bytes, size_t size) {
    // Flow control is per stream only, so that a stream that nobody reads does not stop the others.
    nghttp2_session_consume_connection(shared_.session, size);
    if (Stream* stream = Find(id)) stream->TakeInput(AsText(bytes, size));
    return 0;
  }

  int OnReceived(const nghttp2_frame* frame) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    const auto found = streams_.find(frame->hd.stream_id);
    if (found == streams_.end()) return 0;
    found->second->EndFrame(*frame);
    NoteChange(found->second);
    return 0;
  }

  int OnSent(const nghttp2_frame* frame) {
    if (!EndsStream(*frame)) return 0;
    // The response is complete, so the rest of the request is of no use (RFC 9113, 8.1).
    Stream* stream = Find(frame->hd.stream_id);
    if (stream != nullptr && !stream->input_ended()) stream->Reset(NGHTTP2_NO_ERROR);
    return 0;
  }

  int OnStreamClosed(int32_t id, uint32_t /*code*/) {
    if (const auto node = streams_.extract(id)) node.mapped()->Detach();
    return 0;
  }

  ssize_t Send(const uint8_t* bytes, size_t size, int /*flags*/) {
    if (shared_.connection.congested()) return NGHTTP2_ERR_WOULDBLOCK;
    shared_.connection.Write(AsText(bytes, size));
    return static_cast<ssize_t>(size);
  }

  int SendBody(nghttp2_frame* frame, const uint8_t* header, size_t size,
               nghttp2_data_source* /*source*/) {
    if (shared_.connection.congested()) return NGHTTP2_ERR_WOULDBLOCK;
    const auto found = streams_.find(frame->hd.stream_id);
    if (found == streams_.end()) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Stream& stream = *found->second;
    const bool was_congested = stream.congested();
    stream.WriteFrame(header, size);
    if (was_congested && !stream.congested() && !stream.closed()) NoteChange(found->second);
    return 0;
  }

  Stream* Find(int32_t id) {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : found->second.get();
  }

  void NoteChange(const std::shared_ptr<Stream>& stream) {
    if (stream->MarkChanged()) changed_.push_back(stream);
  }

  void ReportChanges() {
    for (const std::shared_ptr<Stream>& stream : changed_) stream->Report(stream);
    changed_.clear();
  }

  bool IsOver() const {
    return nghttp2_session_want_read(shared_.session) == 0 &&
           nghttp2_session_want_write(shared_.session) == 0;
  }

  void Fail(int error) {
    shared_.connection.Close(
        absl::InvalidArgumentError(fmt::format("HTTP/2: {}", nghttp2_strerror(error))));
  }

  Shared shared_;
  // The deadline of the requests that begin in the current input.
  Instant deadline_;
  absl::flat_hash_map<int32_t, std::shared_ptr<Stream>> streams_;
  std::vector<std::shared_ptr<Stream>> changed_;
  LifetimeToken lifetime_;
};

}  // namespace

std::unique_ptr<HttpSession> NewHttp2Session(const SessionContext& context) {
  return std::make_unique<Http2Session>(context);
}

}  // namespace quorate::net
