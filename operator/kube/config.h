#pragma once

#include <string>

#include "member/common/base/status.h"

namespace quorate::kube {

// The API server's address, and our credentials. Kubernetes replaces both files while a pod runs,
// so the token is read for each request, and the CA for each connection.
struct Config {
  std::string server;   // https://HOST:PORT
  std::string ca_file;  // The only CAs that are trusted.
  std::string token_file;
  std::string own_namespace;
};

// Reads what Kubernetes provides to a pod: KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT, and
// the service account's files in `account_dir`.
absl::StatusOr<Config> InClusterConfig(
    const std::string& account_dir = "/var/run/secrets/kubernetes.io/serviceaccount");

// Reads the token file again on each call.
absl::StatusOr<std::string> ReadToken(const Config& config);

}  // namespace quorate::kube
