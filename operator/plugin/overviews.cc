#include "operator/plugin/overviews.h"

#include <algorithm>

#include "operator/plugin/status.h"

namespace quorate::plugin {

Json ClustersJson(const Json& resources) {
  Json clusters = Json::array();
  for (const Json& resource : resources) {
    const Json& windows = At(resource, "/status/backup/windows");
    clusters.push_back(
        {{"namespace", kube::KeyOf(resource).ns},
         {"name", kube::KeyOf(resource).name},
         {"ready", resources::IsTrue(resource, "Ready")},
         {"phase", TextAt(resource, "/status/phase")},
         {"reason", TextAt(resource, "/status/reason")},
         {"readyReplicas", At(resource, "/status/readyReplicas")},
         {"replicas", At(resource, "/spec/replicas")},
         {"restorableTo", windows.empty() ? Json() : At(windows.back(), "/to/time")}});
  }
  return clusters;
}

std::string ClustersText(const Json& clusters, const std::string& now) {
  if (clusters.empty()) return "There is no QuorateCluster.\n";
  std::vector<Row> rows = {{"NAMESPACE", "NAME", "READY", "PHASE", "BACKUP", "REASON"}};
  for (const Json& cluster : clusters) {
    const std::string backup = TextAt(cluster, "/restorableTo");
    const std::string ready = FormatField(cluster, "/readyReplicas");
    rows.push_back(
        {cluster["namespace"], cluster["name"],
         fmt::format("{}/{}", ready.empty() ? "0" : ready, FormatField(cluster, "/replicas")),
         cluster["phase"], backup.empty() ? "none" : Elapsed(backup, now) + " ago",
         cluster["reason"]});
  }
  return Table(rows);
}

Json BackupsJson(const Json& resource, const Json& snapshots) {
  Json backups = {
      {"backup", At(resource, "/status/backup")},
      {"verification", TextAt(resources::ConditionOf(resource, "BackupVerified"), "/message")},
      {"snapshots", Json::array()}};
  Json& listed = backups["snapshots"];
  for (const Json& snapshot : snapshots) {
    Json& entry = listed.emplace_back(snapshot.value("status", Json::object()));
    entry.erase("conditions");
    entry["name"] = kube::KeyOf(snapshot).name;
    entry["createdAt"] = TextAt(snapshot, "/metadata/creationTimestamp");
  }
  std::stable_sort(listed.begin(), listed.end(),
                   [](const Json& a, const Json& b) { return a["createdAt"] < b["createdAt"]; });
  return backups;
}

std::string BackupsText(const Json& backups) {
  std::vector<Row> archive = WindowRows(backups);
  if (archive.empty()) archive.push_back({"Restorable", "nothing"});
  if (const std::string test = backups["verification"]; !test.empty())
    archive.push_back({"Tested", test});
  if (backups["snapshots"].empty()) return Table(archive);
  std::vector<Row> rows = {{"NAME", "CREATED", "PHASE", "REVISION", "SIZE"}};
  for (const Json& snapshot : backups["snapshots"]) {
    rows.push_back({snapshot["name"], snapshot["createdAt"], TextAt(snapshot, "/phase"),
                    FormatField(snapshot, "/revision"),
                    snapshot.contains("size") ? FormatBytes(snapshot["size"]) : ""});
  }
  return Table(archive) + "\n" + Table(rows);
}

}  // namespace quorate::plugin
