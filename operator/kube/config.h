#pragma once

#include <string>

#include "member/common/base/status.h"

namespace quorate::kube {

// Where the API server is, and how to prove who we are. Kubernetes replaces both files while a pod
// runs, so the token is read for each request and the authority for each connection.
struct Config {
  std::string server;   // https://HOST:PORT
  std::string ca_file;  // The only authorities that are trusted.
  std::string token_file;
  std::string own_namespace;
};

// What Kubernetes gives to a pod: KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT, and the service
// account's files in `account_dir`.
absl::StatusOr<Config> InClusterConfig(
    const std::string& account_dir = "/var/run/secrets/kubernetes.io/serviceaccount");

// What the token file holds now.
absl::StatusOr<std::string> ReadToken(const Config& config);

}  // namespace quorate::kube
