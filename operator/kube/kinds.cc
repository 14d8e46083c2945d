#include "operator/kube/kinds.h"

#include <nlohmann/json.hpp>

namespace quorate::kube {

std::string TextAt(const Json& object, const std::string& pointer) {
  const Json::json_pointer path(pointer);
  return object.contains(path) && object[path].is_string() ? object[path].get<std::string>() : "";
}

Key KeyOf(const Json& object) {
  return {TextAt(object, "/metadata/namespace"), TextAt(object, "/metadata/name")};
}

std::string VersionOf(const Json& object) { return TextAt(object, "/metadata/resourceVersion"); }

std::string UidOf(const Json& object) { return TextAt(object, "/metadata/uid"); }

}  // namespace quorate::kube
