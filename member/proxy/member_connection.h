#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "member/common/api/header.pb.h"
#include "member/common/net/grpc_channel.h"
#include "member/common/net/url.h"

namespace quorate::proxy {

inline constexpr Duration kConnectionTick = std::chrono::milliseconds(100);

struct Endpoint {
  net::Url url;
  // The cluster whose member list had this URL, or zero for a URL from the flags. A member may
  // advertise a URL, such as localhost, at which the proxy reaches a different cluster.
  uint64_t cluster = 0;
};

struct ConnectionOptions {
  // Null if no endpoint is https.
  net::TlsContext* tls = nullptr;
  size_t max_message_bytes = 0;
  // A member that has been silent for `ping_after` is pinged. The connection fails if nothing
  // arrives within `ping_timeout` after that.
  Duration ping_after{};
  Duration ping_timeout{};
};

// A connection to one member, and the member's health. The health comes from the sentinel: a Watch
// stream with no watcher. That stream needs no credential, and a member ends it when the member
// stops or has no leader.
class MemberConnection {
 public:
  enum class State { kDialling, kHasLeader, kNoLeader, kFailed };

  // `attempt` selects one of the host's addresses. `on_change` must not destroy the connection.
  MemberConnection(net::EventLoop& loop, const ConnectionOptions& options, Endpoint endpoint,
                   size_t attempt, std::function<void()> on_change);
  ~MemberConnection();

  const Endpoint& endpoint() const { return endpoint_; }
  State state() const { return state_; }
  // Zero until the member has named its cluster.
  uint64_t cluster() const { return cluster_; }
  Duration time_in_state() const { return time_in_state_; }
  const absl::Status& error() const { return error_; }
  // Whether a new call would start immediately.
  bool has_room() const;
  // Whether it has no calls except the sentinel.
  bool idle() const;

  void Start(const std::shared_ptr<net::ClientCall>& call) { channel_->Start(call); }
  // Accepts no more calls. Calls in progress get a short time to finish, and then fail.
  void Fail(const absl::Status& cause);
  // Call it every kConnectionTick. Time is counted in ticks, so that a proxy that was itself paused
  // does not blame the member.
  void Tick();

 private:
  void Connect(const absl::StatusOr<std::vector<net::Address>>& addresses, size_t attempt);
  void OpenSentinel();
  void Ping();
  void OnSentinelMessage(std::string_view bytes);
  void OnSentinelEnd(const absl::Status& status);
  void SetState(State state);

  net::EventLoop& loop_;
  const ConnectionOptions& options_;
  const Endpoint endpoint_;
  const std::function<void()> on_change_;
  std::unique_ptr<net::GrpcChannel> channel_;
  std::shared_ptr<net::ClientCall> sentinel_;
  State state_ = State::kDialling;
  uint64_t cluster_ = 0;
  absl::Status error_;
  Duration time_in_state_{};
  Duration silence_{};
  uint64_t bytes_seen_ = 0;
  bool pinged_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::proxy
