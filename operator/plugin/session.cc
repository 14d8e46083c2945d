#include "operator/plugin/session.h"

#include "member/common/base/quote.h"
#include "operator/model/names.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// A credential plugin may send the user to a browser before the first response arrives.
constexpr Duration kRequestTimeout = std::chrono::minutes(2);

absl::StatusOr<std::string> FindCluster(const Session& session,
                                        const std::optional<std::string>& wanted) {
  const std::string& ns = session.cluster.ns;
  if (wanted) {
    absl::Status found = session.client.Get(resources::kCluster, {ns, *wanted}).status();
    if (found.ok()) return *wanted;
    if (!absl::IsNotFound(found)) return found;
  }
  const absl::StatusOr<Json> clusters = session.List(resources::kCluster, {ns});
  if (absl::IsNotFound(clusters.status())) {
    return absl::NotFoundError(
        "this Kubernetes has no kind QuorateCluster; choose another --context, or install the "
        "chart");
  }
  if (!clusters.ok() && !wanted) return clusters.status();
  Json names = Json::array();
  for (const Json& resource : clusters.value_or(Json()))
    names.push_back(kube::KeyOf(resource).name);

  if (!wanted && names.size() == 1) return names[0].get<std::string>();
  const std::string choice =
      names.empty() ? "choose another namespace with -n" : "name one of " + FormatField(names, "");
  if (wanted) {
    return absl::NotFoundError(
        fmt::format("namespace {} has no QuorateCluster {}; {}", ns, Quoted(*wanted), choice));
  }
  return absl::NotFoundError(fmt::format("namespace {} has {}; {}", ns,
                                         names.empty() ? "no QuorateCluster" : "several clusters",
                                         choice));
}

}  // namespace

absl::StatusOr<Session> Session::Connect(const Options& options, const std::stop_token& stop) {
  // In a pod, kubectl works without a context, so we need one only to find the namespace.
  const absl::StatusOr<kube::Context> current = options.kubectl.CurrentContext(stop);
  if (!current.ok() && options.ns.empty()) {
    return absl::Status(current.status().code(), fmt::format("cannot find the context to use: {}",
                                                             Message(current.status())));
  }
  // Each later kubectl must use this context, even if the user has switched to another by then.
  kube::Kubectl kubectl = options.kubectl;
  if (current.ok() && !current->name.empty()) kubectl.flags.push_back("--context=" + current->name);
  QUORATE_ASSIGN_OR_RETURN(const auto http, kube::KubectlProxy::Start(kubectl, stop));
  const kube::ClientOptions settings{
      .field_manager = kFieldManager, .timeout = kRequestTimeout, .tries = 2, .stop = stop};
  return Session{.kubectl = kubectl,
                 .client = kube::Client(http, settings),
                 .context = current.ok() ? current->name : "",
                 .cluster = {.ns = options.ns.empty() ? current->ns : options.ns},
                 .stop = stop};
}

absl::StatusOr<Session> Session::Open(const Options& options, const std::stop_token& stop) {
  QUORATE_ASSIGN_OR_RETURN(Session session, Connect(options, stop));
  QUORATE_ASSIGN_OR_RETURN(session.cluster.name, FindCluster(session, options.cluster));
  return session;
}

absl::StatusOr<Json> Session::Resource() const {
  return client.Get(resources::kCluster, {cluster.ns, cluster.name});
}

absl::StatusOr<Json> Session::ClusterObjects(const kube::Kind& kind) const {
  return List(kind, {cluster.ns, model::Selector(cluster)});
}

absl::StatusOr<Json> Session::Attached(const kube::Kind& kind) const {
  QUORATE_ASSIGN_OR_RETURN(Json objects, List(kind, {cluster.ns}));
  std::erase_if(objects.get_ref<Json::array_t&>(), [&](const Json& object) {
    return TextAt(object, "/spec/cluster") != cluster.name;
  });
  return objects;
}

absl::StatusOr<Json> Session::List(const kube::Kind& kind, const kube::Selection& selection) const {
  QUORATE_ASSIGN_OR_RETURN(const kube::Listing listing, client.List(kind, selection));
  Json objects = Json::array();
  for (const kube::Object& object : listing.items) objects.push_back(*object);
  return objects;
}

absl::StatusOr<render::SecretData> Session::Secret(const std::string& name) const {
  QUORATE_ASSIGN_OR_RETURN(const Json secret, client.Get(kube::kSecret, {cluster.ns, name}));
  return render::ReadSecret(secret);
}

std::string Session::Title() const {
  std::string title = fmt::format("{} in namespace {}{}", cluster.name, cluster.ns,
                                  context.empty() ? "" : ", context " + context);
  for (const std::string& flag : kubectl.flags) {
    if (flag.starts_with("--cluster=") || flag.starts_with("--server=")) title += ", with " + flag;
  }
  return title;
}

std::string Now() {
  return model::WriteTime(std::chrono::floor<std::chrono::seconds>(SystemClock().Wall()));
}

}  // namespace quorate::plugin
