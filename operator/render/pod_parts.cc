#include "operator/render/pod_parts.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "operator/model/quantity.h"

namespace quorate::render {
namespace {

using namespace model;

constexpr char kTlsPath[] = "/etc/quorate/tls";
constexpr char kPreferred[] = "preferredDuringSchedulingIgnoredDuringExecution";
constexpr int kImageGroup = 65532;
constexpr int kReadableByGroup = 0440;

// Adds a default request only where there is no limit. Kubernetes uses a limit as the default
// request, and refuses a request above the limit.
Json Resources(const std::string& text, const char* default_memory) {
  Json resources = Json::parse(text);
  const Json limits = resources.value("limits", Json::object());
  for (const auto& [name, default_request] :
       {std::pair("cpu", "100m"), std::pair("memory", default_memory)}) {
    if (!limits.contains(name)) resources["requests"].emplace(name, default_request);
  }
  return resources;
}

// With a memory limit, the program sizes its buffers and caches for the limit. Otherwise it is told
// the request, because a pod that uses more than its request is among the first to be evicted. A
// request below the default may be meant only for the scheduler, so it does not shrink the buffers.
void AddMemoryTarget(const char* default_memory, Json& container) {
  const Json& resources = container["resources"];
  if (resources.contains("/limits/memory"_json_pointer)) return;
  const Json& request = resources["requests"]["memory"];
  const int64_t bytes =
      std::max(Bytes(request.is_string() ? request.get<std::string>() : request.dump()),
               Bytes(default_memory));
  container["env"].push_back(
      {{"name", "QUORATE_MEMORY_TARGET_BYTES"}, {"value", std::to_string(bytes)}});
}

// Kubernetes would replace $(NAME) with a variable of the container's, and turns $$ into $.
std::string Unexpanded(const std::string& text) { return absl::StrReplaceAll(text, {{"$", "$$"}}); }

Json Probe(const char* path, int period, int failures) {
  return {{"httpGet", {{"path", path}, {"port", kProbePort}}},
          {"periodSeconds", period},
          {"timeoutSeconds", 3},
          {"failureThreshold", failures}};
}

// Appends the operator's pull Secrets to those of the podTemplate.
void AddPullSecrets(const Cluster& cluster, Json& pod_spec) {
  for (const std::string& name : cluster.pull_secrets) {
    Json& secrets = pod_spec["imagePullSecrets"];
    const Json secret = {{"name", name}};
    if (std::count(secrets.begin(), secrets.end(), secret) == 0) secrets.push_back(secret);
  }
}

}  // namespace

Json BasePodSpec(const Cluster& cluster) {
  Json spec = {
      {"automountServiceAccountToken", false},
      // A Service named "etcd" would otherwise set ETCD_* variables.
      {"enableServiceLinks", false},
      {"securityContext",
       {{"runAsNonRoot", true},
        {"fsGroup", kImageGroup},
        {"fsGroupChangePolicy", "OnRootMismatch"},
        {"seccompProfile", {{"type", "RuntimeDefault"}}}}},
  };
  const Json pod_template = Json::parse(cluster.spec.pod_template);
  for (const char* field : {"nodeSelector", "tolerations", "affinity", "priorityClassName",
                            "imagePullSecrets", "serviceAccountName", "securityContext"}) {
    if (pod_template.contains(field)) spec[field].merge_patch(pod_template[field]);
  }
  AddPullSecrets(cluster, spec);
  return spec;
}

void PreferApart(const Json& others, Json& pod_spec) {
  for (const char* key : {kZoneLabel, kHostLabel}) {
    const Json term = {{"labelSelector", others}, {"topologyKey", key}};
    pod_spec["affinity"]["podAntiAffinity"][kPreferred].push_back(
        {{"weight", 100}, {"podAffinityTerm", term}});
  }
}

void AddTemplateMetadata(const Cluster& cluster, Json& metadata) {
  const Json pod_template = Json::parse(cluster.spec.pod_template);
  const Json extra = pod_template.value("labels", Json::object());
  for (const auto& [key, value] : extra.items()) {
    if (!key.starts_with("quorate.io/")) metadata["labels"].emplace(key, value);
  }
  if (pod_template.contains("annotations")) metadata["annotations"] = pod_template["annotations"];
}

Json BaseContainer(const char* name, const std::string& image, const std::string& resources,
                   const char* default_memory) {
  const Json tls = {{"name", "tls"}, {"mountPath", kTlsPath}, {"readOnly", true}};
  Json container = {
      {"name", name},
      {"image", image},
      {"imagePullPolicy", "IfNotPresent"},
      {"resources", Resources(resources, default_memory)},
      {"readinessProbe", Probe("/readyz", /*period=*/1, /*failures=*/3)},
      // A restart helps only if the process hangs, so allow a minute for overload to pass.
      {"livenessProbe", Probe("/livez", /*period=*/10, /*failures=*/6)},
      // Brings a member's last log line, such as an error about a flag, into the cluster's status.
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"securityContext",
       {{"allowPrivilegeEscalation", false},
        {"readOnlyRootFilesystem", true},
        {"capabilities", {{"drop", Json::array({"ALL"})}}}}},
      {"volumeMounts", Json::array({tls})},
  };
  AddMemoryTarget(default_memory, container);
  return container;
}

void AddTemplateEnv(const Cluster& cluster, Json& container) {
  for (Json& variable : Json::parse(cluster.spec.pod_template).value("env", Json::array())) {
    if (variable.contains("value")) variable["value"] = Unexpanded(variable["value"]);
    container["env"].push_back(variable);
  }
}

Json ContainerPort(const char* name, int port) { return {{"name", name}, {"containerPort", port}}; }

void AddArguments(const std::vector<std::string>& arguments, Json& container) {
  for (const std::string& argument : arguments) {
    container["args"].push_back(Unexpanded(argument));
  }
}

Json TlsVolume(const std::string& secret) {
  return {{"name", "tls"}, {"secret", {{"secretName", secret}, {"defaultMode", kReadableByGroup}}}};
}

std::string FileFlag(const char* flag, const char* file) {
  return fmt::format("--{}={}/{}", flag, kTlsPath, file);
}

}  // namespace quorate::render
