#include "member/common/net/grpc_channel.h"

#include <absl/strings/numbers.h>

#include "member/common/base/check.h"
#include "member/common/net/grpc.h"
#include "member/common/net/http2.h"
#include "member/common/net/lazy_page_allocator.h"

namespace quorate::net {
namespace {

// The most input that a paused call buffers, apart from one message.
constexpr int32_t kCallWindow = 256 << 10;
constexpr int32_t kChannelWindow = 16 << 20;

absl::StatusCode ParseCode(std::string_view text) {
  uint32_t code = 0;
  const bool known = absl::SimpleAtoi(AbslView(text), &code) &&
                     code <= static_cast<uint32_t>(absl::StatusCode::kUnauthenticated);
  return known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown;
}

}  // namespace

ClientCall::ClientCall(std::string path, Metadata metadata,
                       absl::AnyInvocable<void(std::string_view)> on_message, Done on_end)
    : path_(std::move(path)),
      metadata_(std::move(metadata)),
      on_message_(std::move(on_message)),
      on_end_(std::move(on_end)) {}

void ClientCall::Send(std::string_view message) {
  if (over_) return;
  std::string frame = NewGrpcFrame(message.size());
  message.copy(frame.data() + kGrpcPrefixBytes, message.size());
  output_.Push(std::move(frame));
  Touch();
}

void ClientCall::HalfClose() {
  half_closed_ = true;
  Touch();
}

void ClientCall::Hold(bool hold) {
  if (std::exchange(held_, hold) && !hold) Touch();
}

void ClientCall::Cancel() {
  over_ = true;
  if (channel_ != nullptr) channel_->Forget(*this);
}

void ClientCall::Fail(const absl::Status& status) {
  if (over_) return;
  const std::shared_ptr<ClientCall> self = shared_from_this();
  Cancel();
  on_end_(status);
}

void ClientCall::Touch() {
  if (channel_ != nullptr) channel_->Touch(*this);
}

absl::Status ClientCall::AdmitNext() {
  if (!admit_ || input_.size() < kGrpcPrefixBytes || std::exchange(admitted_, true)) {
    return absl::OkStatus();
  }
  const size_t size = GrpcMessageSize(input_.view());
  QUORATE_RETURN_IF_ERROR(admit_(size));
  // Growing by steps would take up to three times its size.
  input_.back().reserve(kGrpcPrefixBytes + size);
  return absl::OkStatus();
}

void ClientCall::Deliver(size_t max_message_bytes) {
  while (!over_ && !held_) {
    const auto message = PeekGrpcMessage(input_.view(), max_message_bytes);
    if (!message.ok()) return Fail(message.status());
    if (const absl::Status admitted = AdmitNext(); !admitted.ok()) return Fail(admitted);
    if (!*message) break;
    // Admitting it may have moved the input.
    const size_t size = (*message)->size();
    on_message_(input_.view().substr(kGrpcPrefixBytes, size));
    input_.Pop(kGrpcPrefixBytes + size);
    admitted_ = false;
  }
  input_.ReleaseIfEmpty();
  if (held_ || !server_done_) return;
  Fail({code_.value_or(absl::StatusCode::kUnavailable),
        code_ ? message_ : "the server ended the call without a status"});
}

// The callbacks only record what happened. Calls are served after nghttp2 has returned, so they
// never re-enter nghttp2.
struct GrpcChannel::Callbacks {
  using Frame = const nghttp2_frame*;
  using Bytes = const uint8_t*;

  static GrpcChannel& Self(void* self) { return *static_cast<GrpcChannel*>(self); }

  static ssize_t OnBodyWanted(nghttp2_session* /*session*/, int32_t id, uint8_t* buffer,
                              size_t room, uint32_t* flags, nghttp2_data_source* /*source*/,
                              void* self) {
    ClientCall* call = Self(self).Find(id);
    if (call == nullptr || (call->output_.empty() && !call->half_closed_)) {
      return NGHTTP2_ERR_DEFERRED;
    }
    const size_t size = call->output_.view().copy(reinterpret_cast<char*>(buffer), room);
    call->output_.Pop(size);
    call->output_.ReleaseIfEmpty();
    if (call->output_.empty() && call->half_closed_) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int OnHeader(nghttp2_session* /*session*/, Frame frame, Bytes name, size_t name_size,
                      Bytes value, size_t value_size, uint8_t /*flags*/, void* self) {
    ClientCall* call = Self(self).Find(frame->hd.stream_id);
    if (call == nullptr) return 0;
    const std::string_view text = AsText(value, value_size);
    if (AsText(name, name_size) == "grpc-status") call->code_ = ParseCode(text);
    if (AsText(name, name_size) == "grpc-message") call->message_ = PercentDecoded(text);
    return 0;
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t id, Bytes bytes,
                    size_t size, void* self) {
    // Flow control is per call only, so that a paused call does not stop the others.
    nghttp2_session_consume_connection(session, size);
    ClientCall* call = Self(self).Find(id);
    if (call == nullptr) return 0;
    call->input_.back().append(AsText(bytes, size));
    call->withheld_ += size;
    call->Touch();
    return 0;
  }

  static int OnFrame(nghttp2_session* session, Frame frame, void* self) {
    if (frame->hd.type == NGHTTP2_GOAWAY) {
      Self(self).fault_.Update(absl::UnavailableError("the server is closing the connection"));
    }
    return EndsStream(*frame) ? OnStreamClosed(session, frame->hd.stream_id, 0, self) : 0;
  }

  static int OnStreamClosed(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* self) {
    if (ClientCall* call = Self(self).Find(id)) {
      if (code == NGHTTP2_REFUSED_STREAM) {
        call->code_ = absl::StatusCode::kUnavailable;
        call->message_ = kNeverSent;
      }
      call->server_done_ = true;
      call->Touch();
    }
    return 0;
  }

  static ssize_t Send(nghttp2_session* /*session*/, Bytes bytes, size_t size, int /*flags*/,
                      void* self) {
    Connection& connection = Self(self).connection_;
    if (connection.congested()) return NGHTTP2_ERR_WOULDBLOCK;
    connection.Write(AsText(bytes, size));
    return static_cast<ssize_t>(size);
  }

  static nghttp2_session* NewSession(GrpcChannel& channel) {
    nghttp2_session_callbacks* all = nullptr;
    nghttp2_option* options = nullptr;
    QUORATE_CHECK(nghttp2_session_callbacks_new(&all) == 0 && nghttp2_option_new(&options) == 0,
                  "out of memory");
    nghttp2_session_callbacks_set_on_header_callback(all, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, OnData);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, OnFrame);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, OnStreamClosed);
    nghttp2_session_callbacks_set_send_callback(all, Send);
    nghttp2_option_set_no_auto_window_update(options, 1);
    // An error's text may end in a space, for which nghttp2's checks of HTTP would reset the call.
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_session* session = nullptr;
    const int error =
        nghttp2_session_client_new3(&session, all, &channel, options, LazyPageAllocator());
    QUORATE_CHECK(error == 0, "cannot start HTTP/2: {}", nghttp2_strerror(error));
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(all);
    return session;
  }
};

GrpcChannel::GrpcChannel(EventLoop& loop, Socket socket, std::unique_ptr<TlsSession> tls,
                         std::string authority, size_t max_message_bytes)
    : loop_(loop),
      scheme_(tls ? "https" : "http"),
      authority_(std::move(authority)),
      max_message_bytes_(max_message_bytes),
      connection_(loop, std::move(socket), std::move(tls), *this),
      session_(Callbacks::NewSession(*this)) {
  const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kCallWindow},
                                             {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings, std::size(settings));
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kChannelWindow);
}

GrpcChannel::~GrpcChannel() {
  for (const auto& [id, call] : calls_) {
    call->over_ = true;
    call->channel_ = nullptr;
  }
  nghttp2_session_del(session_);
}

void GrpcChannel::Start(const std::shared_ptr<ClientCall>& call) {
  Fields fields = {Field(":method", "POST"),
                   Field(":scheme", scheme_),
                   Field(":path", call->path_),
                   Field(":authority", authority_),
                   Field("content-type", "application/grpc"),
                   Field("te", "trailers")};
  for (const auto& [name, value] : call->metadata_) fields.push_back(Field(name, value));
  const nghttp2_data_provider body{.read_callback = Callbacks::OnBodyWanted};
  if (fault_.ok()) {
    call->id_ =
        nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(), &body, nullptr);
    // A connection runs out of stream ids after a billion calls.
    if (call->id_ < 0) fault_ = absl::UnavailableError(nghttp2_strerror(call->id_));
  }
  if (!fault_.ok()) return loop_.Defer([call] { call->Fail(absl::UnavailableError(kNeverSent)); });
  call->channel_ = this;
  calls_.emplace(call->id_, call);
  connection_.RequestFlush();
}

bool GrpcChannel::has_room() const {
  return calls_.size() <
         nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

size_t GrpcChannel::OnInput(std::string_view bytes) {
  bytes_received_ += bytes.size();
  const ssize_t result = nghttp2_session_mem_recv(
      session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (result < 0) Close(absl::UnavailableError(nghttp2_strerror(static_cast<int>(result))));
  ServeTouched();
  // After a GOAWAY with no call left, nghttp2 wants nothing, and the server waits for us to close.
  if (nghttp2_session_want_write(session_) != 0 || nghttp2_session_want_read(session_) == 0) {
    connection_.RequestFlush();
  }
  return bytes.size();
}

void GrpcChannel::OnFlush() {
  if (const int error = nghttp2_session_send(session_)) {
    return Close(absl::UnavailableError(nghttp2_strerror(error)));
  }
  if (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0) {
    Close(absl::UnavailableError("the server has stopped speaking HTTP/2, or never did"));
  }
}

void GrpcChannel::OnClosed(const absl::Status& reason) {
  fault_ =
      absl::UnavailableError(fmt::format("no connection to {}: {}", authority_, Message(reason)));
  std::vector<std::shared_ptr<ClientCall>> calls;
  for (const auto& [id, call] : calls_) calls.push_back(call);
  for (const std::shared_ptr<ClientCall>& call : calls) call->Fail(fault_);
}

ClientCall* GrpcChannel::Find(int32_t id) {
  const auto found = calls_.find(id);
  return found == calls_.end() ? nullptr : found->second.get();
}

void GrpcChannel::Touch(ClientCall& call) {
  if (std::exchange(call.touched_, true)) return;
  if (touched_.empty()) loop_.Defer(lifetime_.Guard([this] { ServeTouched(); }));
  touched_.push_back(call.shared_from_this());
}

void GrpcChannel::ServeTouched() {
  for (const std::shared_ptr<ClientCall>& call : std::exchange(touched_, {})) {
    call->touched_ = false;
    call->Deliver(max_message_bytes_);
    if (call->over_) continue;
    nghttp2_session_resume_data(session_, call->id_);
    if (!call->held_) {
      nghttp2_session_consume_stream(session_, call->id_, std::exchange(call->withheld_, 0));
    }
    connection_.RequestFlush();
  }
}

void GrpcChannel::Forget(ClientCall& call) {
  const bool closed =
      call.server_done_ && nghttp2_session_find_stream(session_, call.id_) == nullptr;
  if (!closed) {
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, call.id_, NGHTTP2_CANCEL);
    connection_.RequestFlush();
  }
  call.channel_ = nullptr;
  calls_.erase(calls_.find(call.id_));
}

}  // namespace quorate::net
