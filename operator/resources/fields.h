// Reading Kubernetes objects, in which almost any field may be absent.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "operator/kube/kinds.h"

namespace quorate::resources {

using kube::Json;
using kube::TextAt;

// Null if the field is absent. A loop over null has no iterations.
inline const Json& At(const Json& object, const char* pointer) {
  static const Json kAbsent;
  const Json::json_pointer path(pointer);
  return object.contains(path) ? object[path] : kAbsent;
}

// Empty if the label is absent.
inline std::string Label(const Json& object, const std::string& key) {
  if (!object.contains("metadata") || !object["metadata"].contains("labels")) return "";
  return object["metadata"]["labels"].value(key, "");
}

inline std::string Annotation(const Json& object, const std::string& key) {
  const Json& annotations = At(object, "/metadata/annotations");
  return annotations.is_object() ? annotations.value(key, "") : "";
}

// The entry of status.conditions with this type, or null.
inline Json ConditionOf(const Json& object, const std::string& type) {
  for (const Json& condition : At(object, "/status/conditions")) {
    if (TextAt(condition, "/type") == type) return condition;
  }
  return nullptr;
}

inline bool IsTrue(const Json& object, const std::string& condition) {
  return TextAt(ConditionOf(object, condition), "/status") == "True";
}

inline bool IsTerminating(const Json& object) {
  return !At(object, "/metadata/deletionTimestamp").is_null();
}

}  // namespace quorate::resources
