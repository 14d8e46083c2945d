#include "operator/kube/config.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "member/common/base/text_file.h"

namespace quorate::kube {
namespace {

// The content of a file that holds one word of ASCII, such as a token.
absl::StatusOr<std::string> ReadWord(const std::string& path) {
  const std::ifstream file(path);
  if (!file) {
    return absl::FailedPreconditionError(
        fmt::format("cannot read {}: {}; mount the service account's token into the pod", path,
                    std::generic_category().message(errno)));
  }
  std::ostringstream content;
  content << file.rdbuf();
  std::string word(absl::StripAsciiWhitespace(AbslView(StripBomAndNewlines(content.str()))));
  if (word.empty() || !std::ranges::all_of(word, absl::ascii_isgraph)) {
    return absl::FailedPreconditionError(
        fmt::format("{} must hold one line of ASCII without spaces, and nothing else", path));
  }
  return word;
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

absl::StatusOr<Config> InClusterConfig(const std::string& account_dir) {
  std::string host = Variable("KUBERNETES_SERVICE_HOST");
  const std::string port = Variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::FailedPreconditionError(
        "KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; run this program in a pod, "
        "or give it --kubeconfig");
  }
  // The HTTP library cannot dial an IPv6 literal, but can dial a name that resolves to one.
  if (host.find(':') != std::string::npos) host = "kubernetes.default.svc";
  QUORATE_ASSIGN_OR_RETURN(std::string own_namespace, ReadWord(account_dir + "/namespace"));
  return Config{.server = fmt::format("https://{}:{}", host, port),
                .ca_file = account_dir + "/ca.crt",
                .token_file = account_dir + "/token",
                .own_namespace = std::move(own_namespace)};
}

absl::StatusOr<std::string> ReadToken(const Config& config) { return ReadWord(config.token_file); }

}  // namespace quorate::kube
