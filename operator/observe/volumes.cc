// Each storage driver pins volumes with a label of its own, so a label is judged by how the nodes
// use it. The label's name decides only where the nodes give no evidence.
#include "operator/observe/volumes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>

#include "operator/model/names.h"
#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;

constexpr char kVolumeTerms[] = "/spec/nodeAffinity/required/nodeSelectorTerms";
constexpr char kRegionLabel[] = "topology.kubernetes.io/region";

// Empty if the requirement allows several values, or has another operator than In.
std::string OnlyValue(const Json& requirement) {
  const bool one =
      TextAt(requirement, "/operator") == "In" && At(requirement, "/values").size() == 1;
  return one ? TextAt(requirement, "/values/0") : "";
}

std::string LabelName(const std::string& key) {
  return absl::AsciiStrToLower(key.substr(key.rfind('/') + 1));
}

bool IsZoneLabel(const std::string& key) { return absl::StrContains(LabelName(key), "zone"); }

bool IsNodeLabel(const std::string& key) {
  const std::string name = LabelName(key);
  return name == "hostname" || name == "node" || name == "nodename" || name == "nodeid";
}

bool RepeatsNodeName(const Json& node, const std::string& key) {
  const std::string value = Label(node, key);
  return !value.empty() &&
         (value == kube::KeyOf(node).name || value == Label(node, model::kHostLabel));
}

// No two nodes have the same value, and no value merely repeats a node's zone or region.
bool IsUniquePerNode(const std::vector<kube::Object>& nodes, const std::string& key) {
  std::set<std::string> values;
  return std::ranges::all_of(nodes, [&](const kube::Object& node) {
    const std::string value = Label(*node, key);
    return value.empty() ||
           (values.insert(value).second && value != Label(*node, model::kZoneLabel) &&
            value != Label(*node, kRegionLabel));
  });
}

std::string NodeByLabel(const std::string& key, const std::string& value,
                        ClusterScopedLister& lister) {
  if (value.empty() || IsZoneLabel(key) || absl::StrContains(LabelName(key), "region")) return "";
  const kube::Object same_name = lister.Find(kube::kNode, value);
  if (same_name && Label(*same_name, key) == value) return value;

  const std::vector<kube::Object> matching = lister.NodesWithLabel(key, value);
  if (matching.size() > 1) return "";
  const std::vector<kube::Object> nodes = lister.AllNodes();
  const auto repeats_name = [&](const kube::Object& node) { return RepeatsNodeName(*node, key); };
  const bool names_nodes = IsNodeLabel(key) || std::ranges::any_of(nodes, repeats_name);
  // A missing node can become proof of loss, but an empty rack must not. The label's value is the
  // best available name for a deleted node.
  if (matching.empty()) return names_nodes ? value : "";
  return names_nodes || IsUniquePerNode(nodes, key) ? kube::KeyOf(*matching[0]).name : "";
}

// A node must meet all of a term, so one requirement that names a node is enough.
std::string NodeOfTerm(const Json& term, ClusterScopedLister& lister) {
  for (const Json& field : At(term, "/matchFields")) {
    std::string name = OnlyValue(field);
    if (TextAt(field, "/key") == "metadata.name" && !name.empty()) return name;
  }
  for (const Json& label : At(term, "/matchExpressions")) {
    std::string name = NodeByLabel(TextAt(label, "/key"), OnlyValue(label), lister);
    if (!name.empty()) return name;
  }
  return "";
}

}  // namespace

std::string LocalNode(const Json& volume, ClusterScopedLister& lister) {
  std::set<std::string> nodes;
  for (const Json& term : At(volume, kVolumeTerms)) nodes.insert(NodeOfTerm(term, lister));
  return nodes.size() == 1 ? *nodes.begin() : "";
}

bool IsZonal(const Json& volume) {
  const Json& terms = At(volume, kVolumeTerms);
  if (terms.size() != 1) return false;
  const Json& labels = At(terms[0], "/matchExpressions");
  return std::any_of(labels.begin(), labels.end(), [](const Json& label) {
    return IsZoneLabel(TextAt(label, "/key")) && !OnlyValue(label).empty();
  });
}

}  // namespace quorate::observe
