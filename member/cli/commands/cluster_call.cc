#include "member/cli/commands/cluster_call.h"

#include <CLI/CLI.hpp>

#include "member/common/base/disk.h"
#include "member/common/base/errors.h"
#include "member/common/flags/values.h"
#include "member/proxy/identity.h"

namespace quorate::cli {

void AddConnectionFlags(CLI::App& command, ConnectionFlags& flags) {
  const auto add = [&](const char* name, const char* variable, const char* placeholder, auto& value,
                       const char* help) {
    // With CLI11's envname, the variable would win through the options of another subcommand.
    const char* preset = std::getenv(variable);
    if (preset != nullptr && *preset != '\0') value = preset;
    command.add_option(name, value, fmt::format("{} Or set {}.", help, variable))
        ->type_name(placeholder);
  };
  add("--endpoints", "ETCDCTL_ENDPOINTS", "URLS", flags.endpoints,
      "The members to call. The default is 127.0.0.1:2379.");
  add("--user", "ETCDCTL_USER", "NAME", flags.user, "NAME:PASSWORD, or NAME with --password.");
  add("--password", "ETCDCTL_PASSWORD", "TEXT", flags.password, "The password of --user.");
  add("--cacert", "ETCDCTL_CACERT", "PATH", flags.ca_file,
      "The CAs that sign the members' certificates.");
  add("--cert", "ETCDCTL_CERT", "PATH", flags.certificate_file, "A client certificate.");
  add("--key", "ETCDCTL_KEY", "PATH", flags.key_file, "Its key.");
}

void AddFormatFlag(CLI::App& command, bool& json) {
  command
      .add_option_function<std::string>(
          "-w,--write-out", [&json](const std::string& format) { json = format == "json"; },
          "The default is table.")
      ->check(CLI::IsMember({"table", "json"}));
}

absl::StatusOr<ClusterClient> ClusterClient::For(const ConnectionFlags& flags) {
  client::Credentials credentials;
  for (const auto& [path, content] : {std::pair(&flags.ca_file, &credentials.ca),
                                      {&flags.certificate_file, &credentials.certificate},
                                      {&flags.key_file, &credentials.key}}) {
    if (path->empty()) continue;
    QUORATE_ASSIGN_OR_RETURN(*content, SystemDisk().Read(*path));
    if (content->empty()) return absl::InvalidArgumentError(*path + " is empty");
  }
  ClusterClient cluster;
  for (const std::string& endpoint : flags::List(flags.endpoints)) {
    auto options = restore::BlockingClient::OptionsFor(endpoint, credentials);
    if (!options.ok()) return flags::About("--endpoints", options.status());
    cluster.endpoints_.push_back(*std::move(options));
  }
  if (cluster.endpoints_.empty()) return absl::InvalidArgumentError("--endpoints is empty");
  cluster.user_ = flags.user;
  cluster.password_ = flags.password.value_or("");
  if (flags.password || flags.user.empty()) return cluster;
  const size_t colon = flags.user.find(':');
  if (colon == std::string::npos)
    return absl::InvalidArgumentError(
        "--user needs a password: write NAME:PASSWORD, or add --password");
  cluster.user_ = flags.user.substr(0, colon);
  cluster.password_ = flags.user.substr(colon + 1);
  return cluster;
}

ClusterClient ClusterClient::With(std::vector<restore::BlockingClient::Options> endpoints) const {
  ClusterClient other;
  other.endpoints_ = std::move(endpoints);
  other.user_ = user_;
  other.password_ = password_;
  return other;
}

std::vector<ClusterClient> ClusterClient::OneForEachEndpoint() const {
  std::vector<ClusterClient> clients;
  clients.reserve(endpoints_.size());
  for (const auto& endpoint : endpoints_) clients.push_back(With({endpoint}));
  return clients;
}

std::optional<ClusterClient> ClusterClient::At(const std::vector<std::string>& urls) const {
  const restore::BlockingClient::Options& own = endpoints_.front();
  std::vector<restore::BlockingClient::Options> endpoints;
  for (const std::string& url : urls) {
    auto options = restore::BlockingClient::OptionsFor(url, own.credentials);
    if (options.ok() && (options->tls || !own.tls)) endpoints.push_back(*std::move(options));
  }
  if (endpoints.empty()) return std::nullopt;
  return With(std::move(endpoints));
}

void ClusterClient::UseTokenOf(const ClusterClient& other) {
  if (!other.client_) return;
  if (!client_) client_.emplace(endpoints_[current_]);
  client_->set_token(other.client_->token());
}

absl::Status ClusterClient::CallCurrent(const char* path,
                                        const google::protobuf::MessageLite& request,
                                        google::protobuf::MessageLite& response) {
  if (client_) {
    absl::Status status = client_->Call(path, request, response, timeout_);
    if (!proxy::NeedsLogin(status)) return status;
  }
  client_.emplace(endpoints_[current_]);
  if (!user_.empty()) QUORATE_RETURN_IF_ERROR(client_->LogIn(user_, password_));
  return client_->Call(path, request, response, timeout_);
}

absl::Status ClusterClient::Call(const char* path, const google::protobuf::MessageLite& request,
                                 google::protobuf::MessageLite& response) {
  absl::Status failure;
  for (size_t tries = 0; tries < endpoints_.size(); ++tries) {
    absl::Status status = CallCurrent(path, request, response);
    if (!IsOutage(status) && status != errors::NotForLearner()) return status;
    failure = absl::UnavailableError(
        fmt::format("{}: {}", endpoints_[current_].address, Message(status)));
    client_.reset();
    current_ = (current_ + 1) % endpoints_.size();
  }
  return failure;
}

}  // namespace quorate::cli
