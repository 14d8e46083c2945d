#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <stop_token>
#include <string>

#include "member/backup/bucket/bucket.h"
#include "member/common/base/clock.h"
#include "member/common/client/connection.h"

namespace grpc {
class Channel;
}

namespace quorate::restore {

// Blocking gRPC calls to the member or etcd that data is copied from, or to a discovery service.
class BlockingClient {
 public:
  static constexpr Duration kCallTimeout = std::chrono::seconds(5);

  struct Options {
    // HOST:PORT, with an IPv6 address in brackets.
    std::string address;
    bool tls = false;
    // If they name no CA, the system's CAs are trusted.
    client::Credentials credentials;
    // The name that the server's certificate must have, if that is not the host.
    std::string name;
    // Cancels the call in progress.
    std::stop_token stop;
    // The Unix socket to dial. `address` then only names the server.
    std::string socket_path = {};
  };

  // Reads `endpoint` as etcdctl does. One whose scheme leaves it open uses TLS if `tls` says so, or
  // if any certificate is given.
  static absl::StatusOr<Options> OptionsFor(const std::string& endpoint,
                                            client::Credentials credentials, bool tls = false);

  explicit BlockingClient(Options options);

  // Later calls carry the user's token. It also succeeds if auth is off.
  absl::Status LogIn(const std::string& user, const std::string& password);
  const std::string& token() const { return token_; }
  void set_token(std::string token) { token_ = std::move(token); }

  absl::Status Call(const char* path, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response, Duration timeout = kCallTimeout) const;
  // Sets `response` to each message in turn, and then calls `on_message`. The timeout applies to
  // each message, and not to the stream as a whole.
  absl::Status Stream(const char* path, const google::protobuf::MessageLite& request,
                      google::protobuf::MessageLite& response,
                      absl::FunctionRef<absl::Status()> on_message) const;

 private:
  absl::Status Exchange(const char* path, const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& response,
                        absl::FunctionRef<absl::Status()> on_message, Duration timeout) const;

  std::stop_token stop_;
  std::shared_ptr<grpc::Channel> channel_;
  std::string token_;
};

}  // namespace quorate::restore
