#include "operator/reconcile/definitions.h"

#include "member/common/base/log.h"
#include "operator/reconcile/fields.h"

namespace quorate::reconcile {

absl::Status ApplyDefinitions(const kube::Client& client, std::istream& list) {
  constexpr kube::Kind kDefinition{"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                                   "customresourcedefinitions", /*namespaced=*/false};
  const Json definitions = Json::parse(list, nullptr, /*allow_exceptions=*/false);
  const auto is_definition = [&](const Json& each) {
    return TextAt(each, "/kind") == kDefinition.name;
  };
  if (!definitions.is_array() || !std::ranges::all_of(definitions, is_definition)) {
    return absl::InvalidArgumentError(
        "the file is not a JSON array of CustomResourceDefinitions; for YAML, use kubectl apply");
  }
  // Under another name, a later `helm install` of other definitions would meet a conflict.
  kube::ClientOptions options = client.options();
  options.field_manager = "helm";
  for (const Json& definition : definitions) {
    QUORATE_RETURN_IF_ERROR(client.With(options).Apply(kDefinition, definition).status());
    LogInfo("definition applied name={}", kube::KeyOf(definition).name);
  }
  return absl::OkStatus();
}

}  // namespace quorate::reconcile
