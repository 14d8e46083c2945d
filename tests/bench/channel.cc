#include "tests/bench/channel.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace quorate::bench {
namespace {

// A gRPC message follows a flag byte and its length in four.
constexpr size_t kPrefixSize = 5;
constexpr size_t kReadSize = 256 << 10;
// So wide that flow control never slows the server.
constexpr int32_t kWindow = 1 << 30;
constexpr std::chrono::seconds kSilence(30);

void AppendFrame(const std::string& message, std::string& body) {
  std::array<char, kPrefixSize> prefix{};
  const uint32_t size = htonl(static_cast<uint32_t>(message.size()));
  std::memcpy(&prefix[1], &size, sizeof size);
  body.append(prefix.data(), prefix.size()).append(message);
}

size_t MessageSize(std::string_view frame) {
  uint32_t size = 0;
  std::memcpy(&size, &frame[1], sizeof size);
  return ntohl(size);
}

std::string_view Text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](const char* text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text));
  };
  return {bytes(name.begin()), bytes(value.begin()), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NONE};
}

absl::StatusOr<sockaddr_in> LoopbackAddress(const std::string& endpoint) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(endpoint, absl::MaxSplits(':', 1));
  in_addr host{};
  uint32_t port = 0;
  if (!endpoint.starts_with("127.") || inet_pton(AF_INET, parts.first.c_str(), &host) != 1 ||
      !absl::SimpleAtoi(parts.second, &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        fmt::format("\"{}\" is not an endpoint on loopback; write 127.x.x.x:PORT", endpoint));
  }
  return sockaddr_in{
      .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = host};
}

absl::Status Broken(const std::string& address, std::string_view cause) {
  return absl::UnavailableError(fmt::format("the connection to {} failed: {}", address, cause));
}

}  // namespace

struct Channel::Callbacks {
  static Channel& Self(void* self) { return *static_cast<Channel*>(self); }

  static ssize_t OnWantsBody(nghttp2_session*, int32_t id, uint8_t* buffer, size_t room,
                             uint32_t* flags, nghttp2_data_source*, void* self) {
    Stream& stream = Self(self).streams_.at(id);
    const std::string_view unsent = std::string_view(stream.body).substr(stream.sent);
    if (unsent.empty() && stream.call.stays_open) return NGHTTP2_ERR_DEFERRED;
    const size_t size = std::min(room, unsent.size());
    std::memcpy(buffer, unsent.data(), size);
    stream.sent += size;
    if (size == unsent.size() && !stream.call.stays_open) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t,
                      void* self) {
    Stream& stream = Self(self).streams_.at(frame->hd.stream_id);
    if (Text(name, name_size) == "grpc-status") stream.grpc_status = Text(value, value_size);
    if (Text(name, name_size) == "grpc-message") stream.grpc_message = Text(value, value_size);
    return 0;
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t id, const uint8_t* data, size_t size,
                    void* self) {
    Stream& stream = Self(self).streams_.at(id);
    stream.unread += Text(data, size);
    Self(self).failure_.Update(DeliverReplies(stream));
    return 0;
  }

  static int OnClose(nghttp2_session*, int32_t id, uint32_t error, void* self) {
    const auto node = Self(self).streams_.extract(id);
    Self(self).failure_.Update(Finish(node.mapped(), error));
    return 0;
  }
};

absl::StatusOr<std::unique_ptr<Channel>> Channel::Dial(const std::string& endpoint,
                                                       net::TlsContext* tls, std::string token) {
  QUORATE_ASSIGN_OR_RETURN(const sockaddr_in address, LoopbackAddress(endpoint));
  std::unique_ptr<Channel> channel(new Channel(endpoint, std::move(token)));
  if (connect(channel->socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return Broken(channel->address_, std::strerror(errno));
  }
  const int on = 1;
  setsockopt(channel->socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (tls != nullptr) {
    channel->tls_ = tls->Connect(endpoint.substr(0, endpoint.find(':')));
    std::string none;
    QUORATE_RETURN_IF_ERROR(channel->tls_->Decrypt("", none, channel->output_));
  }
  return channel;
}

Channel::Channel(std::string address, std::string token)
    : socket_(socket(AF_INET, SOCK_STREAM, 0)),
      address_(std::move(address)),
      token_(std::move(token)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnClose);
  nghttp2_session_client_new(&session_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);

  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kWindow);
}

Channel::~Channel() {
  nghttp2_session_del(session_);
  close(socket_);
}

int32_t Channel::Start(Call call) {
  const std::array headers = {Header(":method", "POST"),
                              Header(":scheme", tls_ ? "https" : "http"),
                              Header(":path", call.method),
                              Header(":authority", address_),
                              Header("content-type", "application/grpc"),
                              Header("te", "trailers"),
                              Header("token", token_)};
  const size_t count = headers.size() - (token_.empty() ? 1 : 0);
  const nghttp2_data_provider body{.read_callback = Callbacks::OnWantsBody};
  const int32_t id =
      nghttp2_submit_request(session_, nullptr, headers.data(), count, &body, nullptr);
  if (id < 0) {
    failure_.Update(Broken(address_, nghttp2_strerror(id)));
    return id;
  }
  Stream& stream = streams_[id];
  for (const std::string& request : call.requests) AppendFrame(request, stream.body);
  stream.call = std::move(call);
  return id;
}

void Channel::Send(int32_t stream, const std::string& request) {
  AppendFrame(request, streams_.at(stream).body);
  nghttp2_session_resume_data(session_, stream);
}

absl::Status Channel::Flush() {
  const uint8_t* bytes = nullptr;
  std::string plain;
  while (!tls_ || tls_->established()) {
    const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
    if (size == 0) break;
    if (size < 0) return Broken(address_, nghttp2_strerror(static_cast<int>(size)));
    (tls_ ? plain : output_) += Text(bytes, size);
  }
  if (!plain.empty()) QUORATE_RETURN_IF_ERROR(tls_->Encrypt(plain, output_));
  if (output_.empty()) return failure_;
  const ssize_t sent = send(socket_, output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN ? failure_ : Broken(address_, std::strerror(errno));
  output_.erase(0, sent);
  return failure_;
}

absl::Status Channel::Receive() {
  static thread_local std::array<char, kReadSize> buffer;
  const ssize_t size = recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size == 0) return Broken(address_, "the server closed it");
  if (size < 0) return errno == EAGAIN ? failure_ : Broken(address_, std::strerror(errno));
  std::string_view input(buffer.data(), size);
  std::string plain;
  if (tls_) {
    QUORATE_RETURN_IF_ERROR(tls_->Decrypt(input, plain, output_));
    input = plain;
  }
  const ssize_t used = nghttp2_session_mem_recv(
      session_, reinterpret_cast<const uint8_t*>(input.data()), input.size());
  return used < 0 ? Broken(address_, nghttp2_strerror(static_cast<int>(used))) : failure_;
}

pollfd Channel::Interest() const {
  return {.fd = socket_, .events = static_cast<short>(POLLIN | (output_.empty() ? 0 : POLLOUT))};
}

absl::Status Channel::DeliverReplies(Stream& stream) {
  std::string_view unread = stream.unread;
  while (unread.size() >= kPrefixSize && unread.size() >= kPrefixSize + MessageSize(unread)) {
    const size_t size = MessageSize(unread);
    QUORATE_RETURN_IF_ERROR(stream.call.on_reply(unread.substr(kPrefixSize, size)));
    unread.remove_prefix(kPrefixSize + size);
    ++stream.replies;
  }
  stream.unread.erase(0, stream.unread.size() - unread.size());
  return absl::OkStatus();
}

absl::Status Channel::Finish(const Stream& stream, uint32_t http2_error) {
  if (stream.grpc_status == "0") return stream.call.on_success(stream.replies);
  return absl::UnavailableError(
      fmt::format("{} failed: grpc-status={} grpc-message={} http2={}", stream.call.method,
                  stream.grpc_status, stream.grpc_message, nghttp2_http2_strerror(http2_error)));
}

absl::Status Exchange(const Channels& channels, std::optional<std::chrono::nanoseconds> max_wait) {
  absl::InlinedVector<pollfd, 16> sockets;
  for (const auto& channel : channels) {
    QUORATE_RETURN_IF_ERROR(channel->Flush());
    sockets.push_back(channel->Interest());
  }
  const timespec timeout = absl::ToTimespec(
      std::max(absl::FromChrono(max_wait.value_or(kSilence)), absl::ZeroDuration()));
  if (ppoll(sockets.data(), sockets.size(), &timeout, nullptr) == 0 && !max_wait) {
    return absl::UnavailableError(fmt::format("no server answered for {} s", kSilence.count()));
  }
  for (size_t i = 0; i < channels.size(); ++i) {
    if (sockets[i].revents != 0) QUORATE_RETURN_IF_ERROR(channels[i]->Receive());
  }
  return absl::OkStatus();
}

absl::Status CheckOneReply(int replies) {
  if (replies == 1) return absl::OkStatus();
  return absl::DataLossError(fmt::format("a call got {} replies", replies));
}

}  // namespace quorate::bench
