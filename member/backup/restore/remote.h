#pragma once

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

// Blocking gRPC calls to the member or etcd that data is copied from.
class Remote {
 public:
  struct Options {
    // HOST:PORT, with an IPv6 address in brackets.
    std::string address;
    bool tls = false;
    // With no authority, the system's are trusted.
    client::Credentials credentials;
    // What the server's certificate must be for, if that is not the host.
    std::string name;
    // Ends the call that is under way.
    std::stop_token stop;
  };

  explicit Remote(Options options);

  // Sent with every later call.
  void SetToken(std::string token) { token_ = std::move(token); }

  absl::Status Call(const char* path, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response) const;
  // Sets `response` to each message in turn, and then calls `take`. It fails if none comes for a
  // while, however long the whole takes.
  absl::Status Stream(const char* path, const google::protobuf::MessageLite& request,
                      google::protobuf::MessageLite& response,
                      absl::FunctionRef<absl::Status()> take) const;

 private:
  absl::Status Exchange(const char* path, const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& response,
                        absl::FunctionRef<absl::Status()> take, Duration patience) const;

  std::stop_token stop_;
  std::shared_ptr<grpc::Channel> channel_;
  std::string token_;
};

}  // namespace quorate::restore
