// Each storage driver pins volumes with a label of its own, so a label is judged by how the nodes
// use it. Its name only settles what no node can show.
#include "operator/reconcile/volumes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>

#include "operator/model/names.h"
#include "operator/reconcile/fields.h"

namespace quorate::reconcile {
namespace {

constexpr char kVolumeTerms[] = "/spec/nodeAffinity/required/nodeSelectorTerms";
constexpr char kRegionLabel[] = "topology.kubernetes.io/region";

// Empty if the requirement allows several, or is of another form.
std::string OnlyValue(const Json& requirement) {
  const bool one =
      TextAt(requirement, "/operator") == "In" && At(requirement, "/values").size() == 1;
  return one ? TextAt(requirement, "/values/0") : "";
}

std::string LabelName(const std::string& key) {
  return absl::AsciiStrToLower(key.substr(key.rfind('/') + 1));
}

bool SaysZone(const std::string& key) { return absl::StrContains(LabelName(key), "zone"); }

bool SaysNode(const std::string& key) {
  const std::string name = LabelName(key);
  return name == "hostname" || name == "node" || name == "nodename" || name == "nodeid";
}

bool RepeatsNodeName(const Json& node, const std::string& key) {
  const std::string value = Label(node, key);
  return !value.empty() &&
         (value == kube::KeyOf(node).name || value == Label(node, model::kHostLabel));
}

// No two nodes have the same value, and it is no other word for a node's zone or region.
bool TellsNodesApart(const std::vector<kube::Object>& nodes, const std::string& key) {
  std::set<std::string> values;
  return std::ranges::all_of(nodes, [&](const kube::Object& node) {
    const std::string value = Label(*node, key);
    return value.empty() ||
           (values.insert(value).second && value != Label(*node, model::kZoneLabel) &&
            value != Label(*node, kRegionLabel));
  });
}

std::string NodeByLabel(const std::string& key, const std::string& value, Surroundings& around) {
  if (value.empty() || SaysZone(key) || absl::StrContains(LabelName(key), "region")) return "";
  const kube::Object namesake = around.Find(kube::kNode, value);
  if (namesake && Label(*namesake, key) == value) return value;

  const std::vector<kube::Object> matching = around.NodesWithLabel(key, value);
  if (matching.size() > 1) return "";
  const std::vector<kube::Object> nodes = around.AllNodes();
  const auto repeats_name = [&](const kube::Object& node) { return RepeatsNodeName(*node, key); };
  const bool names_nodes = SaysNode(key) || std::ranges::any_of(nodes, repeats_name);
  // A missing node can become proof of loss, and an empty rack must not. The value is the best name
  // there is for a node that has gone.
  if (matching.empty()) return names_nodes ? value : "";
  return names_nodes || TellsNodesApart(nodes, key) ? kube::KeyOf(*matching[0]).name : "";
}

// A node must meet all of a term, so one requirement that names a node is enough.
std::string NodeOfTerm(const Json& term, Surroundings& around) {
  for (const Json& field : At(term, "/matchFields")) {
    std::string name = OnlyValue(field);
    if (TextAt(field, "/key") == "metadata.name" && !name.empty()) return name;
  }
  for (const Json& label : At(term, "/matchExpressions")) {
    std::string name = NodeByLabel(TextAt(label, "/key"), OnlyValue(label), around);
    if (!name.empty()) return name;
  }
  return "";
}

}  // namespace

std::string LocalNode(const Json& volume, Surroundings& around) {
  std::set<std::string> nodes;
  for (const Json& term : At(volume, kVolumeTerms)) nodes.insert(NodeOfTerm(term, around));
  return nodes.size() == 1 ? *nodes.begin() : "";
}

bool IsZonal(const Json& volume) {
  const Json& terms = At(volume, kVolumeTerms);
  if (terms.size() != 1) return false;
  const Json& labels = At(terms[0], "/matchExpressions");
  return std::any_of(labels.begin(), labels.end(), [](const Json& label) {
    return SaysZone(TextAt(label, "/key")) && !OnlyValue(label).empty();
  });
}

}  // namespace quorate::reconcile
