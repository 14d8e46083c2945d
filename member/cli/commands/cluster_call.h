// For the subcommands that call a running cluster. They take etcdctl's flags for the connection.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/backup/restore/blocking_client.h"

namespace CLI {
class App;
}

namespace quorate::cli {

struct ConnectionFlags {
  std::string endpoints = "127.0.0.1:2379";
  std::string user;
  std::optional<std::string> password;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

void AddConnectionFlags(CLI::App& command, ConnectionFlags& flags);
// -w table|json.
void AddFormatFlag(CLI::App& command, bool& json);

class ClusterClient {
 public:
  // Reads the files, and checks the endpoints. It does not connect yet.
  static absl::StatusOr<ClusterClient> For(const ConnectionFlags& flags);

  std::vector<ClusterClient> OneForEachEndpoint() const;
  // A client with the same credentials for a member's client URLs. If this one uses TLS, it leaves
  // out those that do not. Unset if none is left.
  std::optional<ClusterClient> At(const std::vector<std::string>& urls) const;

  // A token is valid on all members, also on a learner, which takes no login.
  void UseTokenOf(const ClusterClient& other);

  // For each call but the login.
  void set_timeout(Duration timeout) { timeout_ = timeout; }

  // Tries each endpoint until one answers, so the call must be safe to repeat. It blocks.
  absl::Status Call(const char* path, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response);

 private:
  ClusterClient With(std::vector<restore::BlockingClient::Options> endpoints) const;
  absl::Status CallCurrent(const char* path, const google::protobuf::MessageLite& request,
                           google::protobuf::MessageLite& response);

  std::vector<restore::BlockingClient::Options> endpoints_;
  size_t current_ = 0;
  Duration timeout_ = restore::BlockingClient::kCallTimeout;
  std::string user_;
  std::string password_;
  std::optional<restore::BlockingClient> client_;
};

// For a call of Quorate's own that was answered with Unimplemented.
inline absl::Status NotMembers() {
  return absl::InvalidArgumentError(
      "--endpoints must name members of Quorate 0.2 or later, and not etcd or a proxy");
}

// Whether the member could not be reached or has no quorum, so that the outcome is unknown.
inline bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace quorate::cli
