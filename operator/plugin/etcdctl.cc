#include "operator/plugin/etcdctl.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/model/names.h"
#include "operator/plugin/requests.h"
#include "operator/plugin/tunnel.h"
#include "operator/resources/secret_text.h"

namespace quorate::plugin {
namespace {

// The leader, or else the best other member. Only one member, because `snapshot save` accepts only
// one endpoint.
absl::StatusOr<std::string> DefaultMember(const Session& session, const Json& resource) {
  QUORATE_ASSIGN_OR_RETURN(const Json pods, session.ClusterObjects(kube::kPod));
  std::string best;
  std::tuple<bool, bool, bool> best_rank;
  for (const Json& pod : pods) {
    const std::string name = kube::KeyOf(pod).name;
    const absl::StatusOr<Json> member = FindMember(resource, name);
    if (!member.ok() || TextAt(pod, "/status/phase") != "Running") continue;
    const std::tuple rank(resources::IsTrue(pod, "Ready"),
                          name == TextAt(resource, "/status/leader"),
                          resources::Label(pod, model::kRoleLabel) == "voter");
    if (best.empty() || rank > best_rank) std::tie(best, best_rank) = std::tie(name, rank);
  }
  if (!best.empty()) return best;
  return absl::UnavailableError(
      fmt::format("no member of {} is running; see why with: kubectl quorate status {} -n {}",
                  session.cluster.name, session.cluster.name, session.cluster.ns));
}

absl::StatusOr<std::vector<Tunnel>> OpenTunnels(const Session& session, const Json& resource,
                                                std::vector<std::string> members) {
  if (members.empty()) {
    QUORATE_ASSIGN_OR_RETURN(members.emplace_back(), DefaultMember(session, resource));
  }
  std::vector<Tunnel> tunnels;
  for (const std::string& member : members) {
    QUORATE_RETURN_IF_ERROR(FindMember(resource, member).status());
    QUORATE_ASSIGN_OR_RETURN(Tunnel tunnel, Tunnel::Open(session, member, model::kClientPort));
    tunnels.push_back(std::move(tunnel));
  }
  return tunnels;
}

absl::StatusOr<std::string> Endpoints(std::vector<Tunnel>& tunnels, bool tls, Duration timeout,
                                      const std::stop_token& stop) {
  const Instant deadline = SystemClock().Now() + timeout;
  std::vector<std::string> urls;
  for (Tunnel& tunnel : tunnels) {
    const absl::StatusOr<client::Endpoint> endpoint = tunnel.LocalEndpoint(deadline, stop);
    if (!endpoint.ok()) {
      return absl::Status(endpoint.status().code(),
                          fmt::format("cannot reach a member: {}; choose another with --member",
                                      Message(endpoint.status())));
    }
    urls.push_back(
        fmt::format("{}://{}:{}", tls ? "https" : "http", endpoint->address, endpoint->port));
  }
  return fmt::to_string(fmt::join(urls, ","));
}

// etcdctl refuses a variable and a flag for the same setting, so drop ours if the user passes the
// flag.
void UnsetOverridden(const std::vector<std::string>& arguments,
                     kube::Process::Variables& variables) {
  const auto has = [&](const std::string& flag) {
    return std::ranges::any_of(arguments, [&](const std::string& argument) {
      return argument == flag || argument.starts_with(flag + "=");
    });
  };
  if (has("--user")) variables["ETCDCTL_USER"] = variables["ETCDCTL_PASSWORD"] = std::nullopt;
  if (has("--cert")) variables["ETCDCTL_CERT"] = variables["ETCDCTL_KEY"] = std::nullopt;
}

}  // namespace

absl::StatusOr<int> RunEtcdctl(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  const std::string secret_name = options.secret.value_or(model::RootSecretName(session.cluster));
  QUORATE_ASSIGN_OR_RETURN(render::SecretData secret, session.Secret(secret_name));
  for (const char* key : {"username", "password", "ca.crt", "tls.crt", "tls.key"}) {
    QUORATE_ASSIGN_OR_RETURN(secret[key], resources::TypedValue(secret_name, key, secret[key]));
  }
  QUORATE_ASSIGN_OR_RETURN(std::vector<Tunnel> tunnels,
                           OpenTunnels(session, resource, options.endpoint_members));
  const bool tls = At(resource, "/spec/tls/enabled") != false;

  // Unset the user's own variables, which may be meant for another cluster.
  kube::Process::Variables variables;
  for (const char* name : {"API", "CACERT", "CERT", "KEY", "USER", "PASSWORD", "DISCOVERY_SRV",
                           "INSECURE_SKIP_TLS_VERIFY"}) {
    variables[fmt::format("ETCDCTL_{}", name)] = std::nullopt;
  }
  QUORATE_ASSIGN_OR_RETURN(variables["ETCDCTL_ENDPOINTS"],
                           Endpoints(tunnels, tls, options.member_timeout, session.stop));
  const kube::MemoryFile ca(secret["ca.crt"]);
  const kube::MemoryFile certificate(secret["tls.crt"]);
  const kube::MemoryFile key(secret["tls.key"]);
  if (tls && !TextAt(resource, "/spec/tls/serverSecretName").empty()) {
    // A user-supplied certificate may not cover loopback, and etcdctl cannot check another name.
    // The API server already guarantees which pod the tunnel leads to.
    variables["ETCDCTL_INSECURE_SKIP_TLS_VERIFY"] = "true";
  } else if (tls) {
    variables["ETCDCTL_CACERT"] = ca.path();
  }
  // A client certificate authenticates without a login, which would need a quorum.
  if (tls && !secret["tls.crt"].empty()) {
    variables["ETCDCTL_CERT"] = certificate.path();
    variables["ETCDCTL_KEY"] = key.path();
  } else if (At(resource, "/spec/auth/enabled") != false) {
    variables["ETCDCTL_USER"] = secret["username"];
    variables["ETCDCTL_PASSWORD"] = secret["password"];
  }
  UnsetOverridden(options.etcdctl_arguments, variables);

  std::vector<std::string> command = options.etcdctl_arguments;
  command.insert(command.begin(), "etcdctl");
  QUORATE_ASSIGN_OR_RETURN(
      const auto etcdctl,
      kube::Process::Start(std::move(command), kube::Process::Mode::kForeground, variables));
  return etcdctl->Wait(session.stop);
}

}  // namespace quorate::plugin
