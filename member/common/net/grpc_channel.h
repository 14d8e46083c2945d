// A gRPC client that runs on the event loop, so no message passes between threads.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/connection.h"

struct nghttp2_session;

namespace quorate::net {

class GrpcChannel;

// The error of a call that no server has seen. etcd's clients retry even a write after an error
// with this text.
inline constexpr char kNeverSent[] = "there is no connection available";

// One call of any kind. It may be used before a channel has started it.
class ClientCall : public std::enable_shared_from_this<ClientCall> {
 public:
  using Metadata = std::vector<std::pair<std::string_view, std::string>>;

  // Both callbacks are called from the loop, and may use the call. `on_end` comes last, unless the
  // call is cancelled first.
  ClientCall(std::string path, Metadata metadata,
             absl::AnyInvocable<void(std::string_view)> on_message, Done on_end);

  // The caller must limit how much it queues.
  void Send(std::string_view message);
  void HalfClose();
  // `admit` is told the size of each message as soon as that is known. If it returns an error, the
  // call fails.
  void AdmitBy(absl::AnyInvocable<absl::Status(size_t)> admit) { admit_ = std::move(admit); }

  // Pauses or resumes delivery. While the call is paused, flow control soon stops the server.
  void Hold(bool hold);
  void Cancel();
  // Ends the call immediately with `status`, and drops what has not been delivered.
  void Fail(const absl::Status& status);

  bool over() const { return over_; }

 private:
  friend class GrpcChannel;

  void Deliver(size_t max_message_bytes);
  absl::Status AdmitNext();
  void Touch();

  const std::string path_;
  const Metadata metadata_;
  absl::AnyInvocable<void(std::string_view)> on_message_;
  Done on_end_;
  absl::AnyInvocable<absl::Status(size_t)> admit_;
  // The message at the start of the input has been admitted.
  bool admitted_ = false;
  // Null unless a channel has the call.
  GrpcChannel* channel_ = nullptr;
  int32_t id_ = 0;
  ByteQueue input_;
  ByteQueue output_;
  // Input bytes that have not yet been returned to the server's flow control window.
  size_t withheld_ = 0;
  std::optional<absl::StatusCode> code_;
  std::string message_;
  bool half_closed_ = false;
  bool held_ = false;
  bool touched_ = false;
  bool server_done_ = false;
  bool over_ = false;
};

// One connection to a server. When it fails, so do its calls, with Unavailable. Destroying it drops
// its calls without calling their callbacks.
class GrpcChannel final : private Connection::Handler {
 public:
  // `tls` is null for a plain connection. `authority` is the server's HOST:PORT.
  GrpcChannel(EventLoop& loop, Socket socket, std::unique_ptr<TlsSession> tls,
              std::string authority, size_t max_message_bytes);
  ~GrpcChannel() override;

  // If the channel has a fault, the call fails asynchronously.
  void Start(const std::shared_ptr<ClientCall>& call);
  void Close(absl::Status reason) { connection_.Close(std::move(reason)); }

  // Why the channel accepts no more calls, or OK. Calls in progress may still succeed.
  const absl::Status& fault() const { return fault_; }
  // Whether another call would be within the server's limit on concurrent streams.
  bool has_room() const;
  size_t call_count() const { return calls_.size(); }
  uint64_t bytes_received() const { return bytes_received_; }

 private:
  friend class ClientCall;
  struct Callbacks;

  size_t OnInput(std::string_view bytes) override;
  void OnFlush() override;
  void OnClosed(const absl::Status& reason) override;
  ClientCall* Find(int32_t id);
  void Touch(ClientCall& call);
  void ServeTouched();
  void Forget(ClientCall& call);

  EventLoop& loop_;
  const std::string_view scheme_;
  const std::string authority_;
  const size_t max_message_bytes_;
  Connection connection_;
  nghttp2_session* session_ = nullptr;
  absl::flat_hash_map<int32_t, std::shared_ptr<ClientCall>> calls_;
  // The calls that may have something to deliver.
  std::vector<std::shared_ptr<ClientCall>> touched_;
  absl::Status fault_;
  uint64_t bytes_received_ = 0;
  LifetimeToken lifetime_;
};

}  // namespace quorate::net
