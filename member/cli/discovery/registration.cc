#include "member/cli/discovery/registration.h"

#include <absl/strings/str_split.h>

#include <condition_variable>
#include <mutex>

#include "member/backup/restore/blocking_client.h"
#include "member/cli/discovery/registry.h"
#include "member/common/base/disk.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/common/base/quote.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

using restore::BlockingClient;

constexpr Duration kRegistryPoll = std::chrono::milliseconds(250);
constexpr Duration kRegistryRetry = std::chrono::seconds(1);

// False if `stop` was requested.
bool PauseUnlessStopped(Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

absl::StatusOr<std::string> ReadPemIfSet(const std::string& path) {
  if (path.empty()) return "";
  QUORATE_ASSIGN_OR_RETURN(std::string content, SystemDisk().Read(path));
  // No CAs would mean those of the system.
  if (content.empty()) return absl::FailedPreconditionError(path + " is empty");
  return content;
}

absl::StatusOr<std::vector<BlockingClient::Options>> ServiceEndpoints(
    const DiscoveryOptions& discovery, const std::stop_token& stop) {
  client::Credentials credentials;
  QUORATE_ASSIGN_OR_RETURN(credentials.ca, ReadPemIfSet(discovery.ca_file));
  QUORATE_ASSIGN_OR_RETURN(credentials.certificate, ReadPemIfSet(discovery.cert_file));
  QUORATE_ASSIGN_OR_RETURN(credentials.key, ReadPemIfSet(discovery.key_file));
  std::vector<BlockingClient::Options> endpoints;
  for (const std::string& endpoint : discovery.endpoints) {
    QUORATE_ASSIGN_OR_RETURN(
        endpoints.emplace_back(),
        BlockingClient::OptionsFor(endpoint, credentials,
                                   !discovery.insecure_transport || discovery.skip_verify));
    endpoints.back().stop = stop;
    if (endpoints.back().tls && discovery.skip_verify) {
      return absl::InvalidArgumentError(
          "--discovery-insecure-skip-tls-verify is not supported; give --discovery-cacert");
    }
  }
  return endpoints;
}

absl::Status LogInToService(const DiscoveryOptions& discovery, BlockingClient& client) {
  if (discovery.user.empty()) return absl::OkStatus();
  if (!discovery.password.empty()) return client.LogIn(discovery.user, discovery.password);
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(discovery.user, absl::MaxSplits(':', 1));
  return client.LogIn(parts.first, parts.second);
}

using FoundPeers = absl::StatusOr<std::vector<InitialPeer>>;

// Fails if a call fails, which may pass. Otherwise it sets `found`, which is final.
absl::Status AwaitPeersAt(const BlockingClient& client, const Registry& registry,
                          const std::stop_token& stop, FoundPeers& found) {
  constexpr char kRange[] = "/etcdserverpb.KV/Range";
  for (bool registered = false; true; registered = true) {
    etcdserverpb::RangeResponse size;
    etcdserverpb::RangeResponse members;
    QUORATE_RETURN_IF_ERROR(client.Call(kRange, registry.SizeRequest(), size));
    QUORATE_RETURN_IF_ERROR(client.Call(kRange, registry.MembersRequest(), members));
    const auto peers = registry.Read(size, members);
    if (!peers.ok() || peers->has_value()) {
      found = peers.ok() ? FoundPeers(**peers) : peers.status();
      return absl::OkStatus();
    }
    if (!registered) {
      etcdserverpb::PutResponse put;
      QUORATE_RETURN_IF_ERROR(client.Call("/etcdserverpb.KV/Put", registry.Registration(), put));
      LogInfo("registered with the discovery service, waiting for the other members");
    } else if (!PauseUnlessStopped(kRegistryPoll, stop)) {
      return absl::CancelledError("stopped");
    }
  }
}

}  // namespace

FoundPeers RegisterAndAwaitPeers(const Config& config, const std::stop_token& stop) {
  const auto endpoints = ServiceEndpoints(config.discovery, stop);
  if (!endpoints.ok()) return flags::About("--discovery-endpoints", endpoints.status());
  const Registry registry(config);
  std::vector<absl::Status> logged(endpoints->size());
  for (size_t next = 0; true; next = (next + 1) % endpoints->size()) {
    BlockingClient client((*endpoints)[next]);
    FoundPeers found;
    absl::Status status = LogInToService(config.discovery, client);
    if (status == errors::AuthFailed()) return flags::About("--discovery-user", status);
    if (status.ok()) status = AwaitPeersAt(client, registry, stop, found);
    if (status.ok()) return found;
    if (!stop.stop_requested() && std::exchange(logged[next], status) != status) {
      LogWarning("discovery service unusable, will retry endpoint={} cause={}",
                 Quoted(config.discovery.endpoints[next]), Message(status));
    }
    if (!PauseUnlessStopped(kRegistryRetry, stop)) return status;
  }
}

}  // namespace quorate::cli
