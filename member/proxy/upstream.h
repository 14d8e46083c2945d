// The interface to the cluster, for the parts of the proxy that do no I/O.
#pragma once

#include <google/protobuf/message.h>

#include <memory>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::proxy {

inline constexpr std::string_view kRangePath = "/etcdserverpb.KV/Range";
inline constexpr std::string_view kWatchPath = "/etcdserverpb.Watch/Watch";
inline constexpr std::string_view kKeepAlivePath = "/etcdserverpb.Lease/LeaseKeepAlive";
// Only Quorate serves it.
inline constexpr std::string_view kPasswordVersionPath = "/quorate.admin.v1.Access/PasswordVersion";

// The timeout of the proxy's own calls. etcd waits forever if a token names a log index that etcd
// has not reached, as a token from before a restore does.
inline constexpr char kOwnTimeout[] = "5S";

// On whose behalf a call is made. The cluster learns only the token and the address.
struct Caller {
  std::string token;
  std::string certificate_name;
  bool needs_leader = false;
  // When the cluster should abandon the call, in the format of grpc-timeout. Empty means never.
  std::string timeout;
  // So that `quorate top` can name the client. Empty for a call that serves several clients.
  std::string address;
};

inline absl::Status Parse(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return absl::InternalError("proxy: the member's response is not a valid " +
                             message.GetTypeName());
}

// The proxy computes the revisions before and after a member's, which must not overflow.
inline absl::Status CheckRevision(int64_t revision) {
  if (revision >= 0 && revision < INT64_MAX) return absl::OkStatus();
  return absl::InternalError("proxy: the member sent the invalid revision " +
                             std::to_string(revision));
}

template <typename Response>
Reply<std::string_view> Parsing(Reply<Response> reply) {
  return Then<std::string_view>(std::move(reply),
                                [](std::string_view bytes) -> absl::StatusOr<Response> {
                                  Response response;
                                  QUORATE_RETURN_IF_ERROR(Parse(bytes, response));
                                  return response;
                                });
}

// Callbacks come from the loop, never from within a method. If its member dies or stops responding,
// a call ends with Unavailable, and is not retried.
class Upstream {
 public:
  // Destroying it cancels the call, also from within its callbacks.
  class Stream {
   public:
    virtual ~Stream() = default;
    virtual void Send(const google::protobuf::Message& request) = 0;
    virtual void HalfClose() = 0;
    // While the stream is held, no message is delivered, and flow control pauses the member.
    virtual void Hold(bool hold) = 0;
  };
  using OnMessage = absl::AnyInvocable<void(std::string_view)>;

  virtual ~Upstream() = default;

  virtual std::unique_ptr<Stream> Open(std::string_view path, const Caller& caller,
                                       OnMessage on_message, Done on_end) = 0;
  virtual void Call(std::string_view path, const Caller& caller,
                    const google::protobuf::Message& request, Reply<std::string_view> reply) = 0;

  template <typename Response>
  void CallAs(std::string_view path, const Caller& caller, const google::protobuf::Message& request,
              Reply<Response> reply) {
    Call(path, caller, request, Parsing<Response>(std::move(reply)));
  }
};

}  // namespace quorate::proxy
