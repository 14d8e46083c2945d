#include "operator/resources/kinds.h"

#include "operator/resources/fields.h"

namespace quorate::resources {

bool BelongsTo(const Json& object, const std::string& cluster) {
  return Label(object, model::kManagerLabel) == model::kManager &&
         Label(object, model::kClusterLabel) == cluster;
}

std::string MemberImage(const Json& pod) {
  for (const Json& container : At(pod, "/spec/containers")) {
    if (TextAt(container, "/name") == model::kMemberContainer) return TextAt(container, "/image");
  }
  return "";
}

}  // namespace quorate::resources
