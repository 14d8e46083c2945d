#include "member/proxy/member_connection.h"

#include "member/common/api/watch.pb.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

constexpr Duration kTimeToFinishCalls = std::chrono::seconds(1);

}  // namespace

MemberConnection::MemberConnection(net::EventLoop& loop, const ConnectionOptions& options,
                                   Endpoint endpoint, size_t attempt,
                                   std::function<void()> on_change)
    : loop_(loop),
      options_(options),
      endpoint_(std::move(endpoint)),
      on_change_(std::move(on_change)) {
  net::Resolve(loop, endpoint_.url,
               lifetime_.Guard([this, attempt](const auto& found) { Connect(found, attempt); }));
}

MemberConnection::~MemberConnection() {
  if (sentinel_) sentinel_->Cancel();
}

bool MemberConnection::has_room() const {
  const bool up = state_ == State::kHasLeader || state_ == State::kNoLeader;
  return up && channel_->fault().ok() && channel_->has_room();
}

bool MemberConnection::idle() const {
  return !channel_ || channel_->call_count() <= (sentinel_ ? 1 : 0);
}

void MemberConnection::Connect(const absl::StatusOr<std::vector<net::Address>>& addresses,
                               size_t attempt) {
  if (state_ != State::kDialling) return;
  if (!addresses.ok()) return Fail(addresses.status());
  absl::StatusOr<net::Socket> socket = net::Socket::Dial((*addresses)[attempt % addresses->size()]);
  if (!socket.ok()) return Fail(socket.status());
  const net::Url& url = endpoint_.url;
  channel_ = std::make_unique<net::GrpcChannel>(loop_, *std::move(socket),
                                                url.tls ? options_.tls->Connect(url.host) : nullptr,
                                                url.Authority(), options_.max_message_bytes);
  time_in_state_ = {};
  OpenSentinel();
}

void MemberConnection::OpenSentinel() {
  sentinel_ = std::make_shared<net::ClientCall>(
      std::string(kWatchPath), net::ClientCall::Metadata{{"hasleader", "true"}},
      [this](std::string_view bytes) { OnSentinelMessage(bytes); },
      [this](const absl::Status& status) { OnSentinelEnd(status); });
  channel_->Start(sentinel_);
  Ping();
}

// Sends a watch request that every member rejects immediately. etcd would close the connection
// after HTTP/2 pings this frequent.
void MemberConnection::Ping() {
  etcdserverpb::WatchRequest request;
  request.mutable_create_request()->set_start_revision(-1);
  request.mutable_create_request()->set_key("b");
  request.mutable_create_request()->set_range_end("a");
  sentinel_->Send(request.SerializeAsString());
}

void MemberConnection::OnSentinelMessage(std::string_view bytes) {
  etcdserverpb::WatchResponse response;
  if (const absl::Status parsed = Parse(bytes, response); !parsed.ok()) return Fail(parsed);
  cluster_ = response.header().cluster_id();
  if (endpoint_.cluster != 0 && endpoint_.cluster != cluster_) {
    return Fail(absl::FailedPreconditionError(fmt::format(
        "the member belongs to another cluster, {:x} and not {:x}", cluster_, endpoint_.cluster)));
  }
  SetState(State::kHasLeader);
}

void MemberConnection::OnSentinelEnd(const absl::Status& status) {
  sentinel_.reset();
  // Before the first response, the member's cluster is unknown.
  const bool known = state_ != State::kDialling || endpoint_.cluster == 0;
  if (IsError(status, errors::NoLeader) && known) return SetState(State::kNoLeader);
  Fail(channel_->fault().ok() ? status : channel_->fault());
}

void MemberConnection::Fail(const absl::Status& cause) {
  if (state_ == State::kFailed) return;
  error_ = cause;
  if (sentinel_) std::exchange(sentinel_, nullptr)->Cancel();
  SetState(State::kFailed);
}

void MemberConnection::SetState(State state) {
  if (std::exchange(state_, state) == state) return;
  time_in_state_ = {};
  on_change_();
}

void MemberConnection::Tick() {
  time_in_state_ += kConnectionTick;
  if (state_ == State::kFailed) {
    if (channel_ && time_in_state_ >= kTimeToFinishCalls) channel_->Close(error_);
    return;
  }
  if (state_ == State::kDialling) {
    if (time_in_state_ >= net::kDialTimeout)
      Fail(absl::DeadlineExceededError("connection timed out"));
    return;
  }
  silence_ += kConnectionTick;
  if (std::exchange(bytes_seen_, channel_->bytes_received()) != channel_->bytes_received()) {
    silence_ = {};
    pinged_ = false;
  }
  if (silence_ >= options_.ping_after + options_.ping_timeout) {
    Fail(absl::DeadlineExceededError("the member stopped responding"));
    channel_->Close(error_);
  } else if (!channel_->fault().ok() && idle()) {
    Fail(channel_->fault());
  } else if (!sentinel_) {
    OpenSentinel();
  } else if (silence_ >= options_.ping_after && !std::exchange(pinged_, true)) {
    Ping();
  }
}

}  // namespace quorate::proxy
