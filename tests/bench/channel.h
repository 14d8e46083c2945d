#pragma once

#include <absl/container/inlined_vector.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/tls.h"

namespace quorate::bench {

using Stopwatch = std::chrono::steady_clock;

// A call with its first requests, and any number of replies.
struct Call {
  std::string_view method;  // "/etcdserverpb.KV/Put"
  absl::InlinedVector<std::string, 1> requests;
  std::function<absl::Status(std::string_view)> on_reply;
  std::function<absl::Status(int replies)> on_success;
  // The call never half-closes, because etcd's proxy would then end a watch.
  bool stays_open = false;
};

// One gRPC connection to a server on loopback, for one thread. It uses nghttp2 directly,
// because grpc++ would take more CPU from the machine than the server under test does.
class Channel {
 public:
  // `endpoint` is 127.x.x.x:PORT. Any other is refused: the workloads overwrite keys.
  // `tls` may be null, and `token` empty.
  static absl::StatusOr<std::unique_ptr<Channel>> Dial(const std::string& endpoint,
                                                       net::TlsContext* tls, std::string token);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // Queues the call, and returns its stream. A callback may do so too.
  int32_t Start(Call call);

  // Queues another request of a call that stays open.
  void Send(int32_t stream, const std::string& request);

  // Writes what is queued, as far as the socket takes it.
  absl::Status Flush();

  // Reads what has arrived and runs the callbacks. Any call or callback that fails is an error.
  absl::Status Receive();

  pollfd Interest() const;

 private:
  struct Stream {
    Call call;
    std::string body;
    size_t sent = 0;
    std::string unread;
    int replies = 0;
    std::string grpc_status;
    std::string grpc_message;
  };
  struct Callbacks;

  Channel(std::string address, std::string token);
  static absl::Status DeliverReplies(Stream& stream);
  static absl::Status Finish(const Stream& stream, uint32_t http2_error);

  const int socket_;
  const std::string address_;
  const std::string token_;
  std::unique_ptr<net::TlsSession> tls_;
  nghttp2_session* session_ = nullptr;
  std::map<int32_t, Stream> streams_;
  std::string output_;
  absl::Status failure_;
};

using Channels = std::vector<std::unique_ptr<Channel>>;

// Sends what is queued, and handles what arrives first, if that is within `max_wait`. Without
// `max_wait`, 30 s of silence are an error.
absl::Status Exchange(const Channels& channels,
                      std::optional<std::chrono::nanoseconds> max_wait = std::nullopt);

// The `on_success` of a call that is not a stream.
absl::Status CheckOneReply(int replies);

}  // namespace quorate::bench
