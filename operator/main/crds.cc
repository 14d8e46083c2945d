#include "operator/main/crds.h"

#include "member/common/base/log.h"
#include "operator/resources/fields.h"

namespace quorate::main {

using namespace resources;

absl::Status ApplyCrds(const kube::Client& client, std::istream& list) {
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
  // With another field manager, a later `helm install` of different CRDs would fail with a
  // conflict.
  kube::ClientOptions options = client.options();
  options.field_manager = "helm";
  for (const Json& definition : definitions) {
    QUORATE_RETURN_IF_ERROR(client.With(options).Apply(kDefinition, definition).status());
    LogInfo("definition applied name={}", kube::KeyOf(definition).name);
  }
  return absl::OkStatus();
}

}  // namespace quorate::main
