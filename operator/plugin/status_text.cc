#include <absl/strings/str_replace.h>

#include <algorithm>

#include "operator/model/wording.h"
#include "operator/plugin/health.h"
#include "operator/plugin/history.h"
#include "operator/plugin/status.h"

namespace quorate::plugin {
namespace {

void Append(std::vector<Row>& rows, const std::vector<Row>& more) {
  rows.insert(rows.end(), more.begin(), more.end());
}

std::string LeaderLine(const Json& status) {
  if (status.contains("leader")) return TextAt(status, "/leader");
  const Json& members = status["members"];
  const auto answers = std::ranges::count_if(members, [](auto& m) { return m.contains("state"); });
  if (answers == 0) return "unknown, because no member answers";
  return fmt::format("none among the members that answer ({} of {})", answers, members.size());
}

std::string HealthLine(const Json& health) {
  std::string line = health["verdict"];
  if (const int voters = health["voters"]; voters > 0) {
    line += fmt::format(", with {} of {} healthy", health.value("healthyVoters", 0),
                        model::CountedVoters(voters));
  }
  return health["reasons"].empty() ? line : line + ": " + FormatField(health, "/reasons");
}

// Shows the phase only if the members confirm it, so that nobody mistakes it for the current
// health.
std::string OperatorLine(const Json& status) {
  const std::string phase = TextAt(status, "/status/phase");
  if (phase.empty()) return "has not yet reported";
  if (status["statusIsStale"] == true) {
    return "its last report is stale, since the members contradict it; if this lasts, it is down";
  }
  if (TextAt(status, "/health/verdict") == Name(HealthLevel::kUnknown)) {
    return "its last report may be stale, since no member confirms it";
  }
  return "reports the phase " + phase;
}

std::vector<Row> BackupRows(const Json& status) {
  const std::string now = status["time"];
  const Json& cluster = status["status"];
  std::vector<Row> rows;
  if (const Json& shipping = At(status, "/shipping"); !shipping.is_null()) {
    rows.push_back({"Backup", fmt::format("{}s behind; shipped up to revision {}",
                                          FormatField(shipping, "/behindSeconds"),
                                          FormatField(shipping, "/shippedRevision"))});
    if (shipping.contains("error")) rows.push_back({"", TextAt(shipping, "/error")});
  }
  if (const std::string time = TextAt(cluster, "/backup/lastSnapshotTime"); !time.empty()) {
    rows.push_back({"Snapshot", Elapsed(time, now) + " ago"});
  }
  Append(rows, WindowRows(cluster));
  if (rows.empty() && status.contains("leader")) rows.push_back({"Backup", "none"});
  return rows;
}

std::vector<Row> OwnerRows(const Json& status) {
  std::vector<Row> rows;
  for (const char* field : {"/status/endpoint", "/status/externalEndpoint"}) {
    const std::string url = TextAt(status, field);
    if (!url.empty()) rows.push_back({rows.empty() ? "Address" : "", url});
  }
  for (const Json& member : status["members"]) {
    if (member["name"] != At(status, "/leader") || !member.contains("usedBytes")) continue;
    const int64_t used = member["usedBytes"];
    const int64_t quota = member.value("quotaBytes", int64_t{0});
    rows.push_back({"Size", quota <= 0 ? FormatBytes(used)
                                       : fmt::format("{} of {} ({}%)", FormatBytes(used),
                                                     FormatBytes(quota), used * 100 / quota)});
  }
  const std::string now = status["time"];
  if (const std::string end = TextAt(status, "/status/certificatesExpireAt"); !end.empty()) {
    rows.push_back({"Certificates", end > now ? "valid for " + Elapsed(now, end)
                                              : "expired " + Elapsed(end, now) + " ago"});
  }
  return rows;
}

std::string Summary(const Json& status) {
  const std::string id = TextAt(status, "/clusterID");
  std::vector<Row> rows = {
      {"Cluster", fmt::format("{} in namespace {}{}", TextAt(status, "/name"),
                              TextAt(status, "/namespace"), id.empty() ? "" : ", id " + id)},
      {"Health", HealthLine(status["health"])},
      {"Operator", OperatorLine(status)},
      {"Leader", LeaderLine(status)}};
  if (const std::string lag = FormatField(status, "/status/follow/lagSeconds"); !lag.empty()) {
    rows.push_back({"Standby", lag + "s behind its source"});
  }
  Append(rows, OwnerRows(status));
  Append(rows, BackupRows(status));
  return Table(rows);
}

std::string Cell(const Json& member, const char* field, const std::string& cluster) {
  const std::string_view name = field;
  if (name == "/state" && member.contains("error")) return "no answer";
  if (name == "/state" && member.contains("stalledSeconds")) return "stalled";
  if (name == "/leader" && member.contains("term") && !member.contains("leader")) return "none";
  if (name == "/usedBytes" && member.contains("usedBytes")) return FormatBytes(member["usedBytes"]);
  if (name == "/quotaBytes" && member.value("quotaBytes", int64_t{0}) > 0) {
    return FormatBytes(member["quotaBytes"]);
  }
  // Full names would not fit side by side.
  if (name == "/voters" || name == "/learners") {
    return absl::StrReplaceAll(FormatField(member, field), {{cluster + "-", ""}, {", ", ","}});
  }
  return name == "/quotaBytes" ? "" : FormatField(member, field);
}

// A column for each member. A row that is empty for all is left out.
std::string MemberTable(const Json& status, bool verbose) {
  constexpr std::array<std::string_view, 7> kAlwaysShown = {"",    "Node",   "State",  "Role",
                                                            "Lag", "Alarms", "Version"};
  constexpr std::pair<const char*, const char*> kFields[] = {
      {"", "/name"},
      {"Node", "/node"},
      {"State", "/state"},
      {"Role", "/role"},
      {"Its leader", "/leader"},
      {"Term", "/term"},
      {"Log ends at", "/lastIndex"},
      {"Committed", "/commitIndex"},
      {"Applied", "/appliedIndex"},
      {"Lag", "/lag"},
      {"Revision", "/revision"},
      {"Config index", "/configIndex"},
      {"Voters", "/voters"},
      {"Learners", "/learners"},
      {"Size", "/usedBytes"},
      {"Quota", "/quotaBytes"},
      {"Alarms", "/alarms"},
      {"Version", "/version"},
  };
  std::vector<Row> rows;
  for (const auto& [title, field] : kFields) {
    if (!verbose && std::ranges::count(kAlwaysShown, title) == 0) continue;
    Row row = {title};
    bool is_empty = true;
    for (const Json& member : status["members"]) {
      const std::string cell = Cell(member, field, status["name"]);
      is_empty = is_empty && cell.empty();
      row.push_back(cell.empty() ? "-" : cell);
    }
    if (!is_empty) rows.push_back(std::move(row));
  }
  return Table(rows);
}

std::string Notes(const Json& status) {
  constexpr std::pair<const char*, const char*> kDiskNotes[] = {
      {"/stalledSeconds", "a write to its disk has hung for {}s, so it serves no clients or peers"},
      {"/doubtIndex", "in doubt: its log may have lost entries up to index {}"},
      {"/lostIndex",
       "it acknowledged entries up to index {} and later lacked them; check its disk"},
  };
  std::vector<Row> rows;
  for (const Json& member : status["members"]) {
    const std::string name = member["name"];
    for (const char* field : {"error", "reason"}) {
      if (member.contains(field)) rows.push_back({name, member[field]});
    }
    for (const auto& [field, note] : kDiskNotes) {
      const std::string figure = FormatField(member, field);
      if (!figure.empty()) rows.push_back({name, fmt::format(fmt::runtime(note), figure)});
    }
    if (const Json& seen = At(member, "/seenByLeader"); !seen.is_null()) {
      rows.push_back({name, seen["active"] == true
                                ? "the leader can still reach it"
                                : fmt::format("the leader has not heard from it for {}s",
                                              FormatField(seen, "/silentSeconds"))});
    }
    if (member.contains("clusterID") && member["clusterID"] != At(status, "/clusterID")) {
      rows.push_back({name, "its data belongs to cluster id " + TextAt(member, "/clusterID")});
    }
  }
  for (const Json& warning : status["warnings"]) rows.push_back({"Warning", warning});
  return Table(rows);
}

std::string Conditions(const Json& status) {
  std::vector<Row> rows;
  std::map<std::string, std::string> first_with;  // The condition's type, by its message.
  for (const Json& condition : At(status, "/status/conditions")) {
    const std::string type = TextAt(condition, "/type");
    const std::string value = TextAt(condition, "/status");
    const std::string message = value == "True" ? "" : TextAt(condition, "/message");
    const auto [first, is_new] = first_with.try_emplace(message, type);
    rows.push_back({type, value, is_new || message.empty() ? message : "as for " + first->second});
  }
  const bool stale = status["statusIsStale"] == true && !rows.empty();
  return (stale ? "From the operator's stale report:\n" : "") + Table(rows);
}

std::string InProgress(const Json& status) {
  std::vector<Row> rows;
  if (const Json& operation = At(status, "/status/operation"); !operation.is_null()) {
    rows.push_back(
        {"In progress", fmt::format("{}, for {}: {}", TextAt(operation, "/kind"),
                                    Elapsed(TextAt(operation, "/startedAt"), status["time"]),
                                    TextAt(operation, "/reason"))});
    for (const Json& step : At(operation, "/steps")) rows.push_back({"Done", StepText(step)});
    const std::string awaited = TextAt(operation, "/waitingFor");
    if (!awaited.empty()) rows.push_back({"Now", awaited});
  }
  for (const Json& operation : status["operations"]) {
    const std::string message = operation["message"];
    rows.push_back({operation["phase"],
                    fmt::format("{} {}{}", TextAt(operation, "/type"), TextAt(operation, "/name"),
                                message.empty() ? "" : ": " + message)});
  }
  return Table(rows);
}

std::string KeptPvcs(const Json& cluster) {
  std::vector<Row> rows;
  for (const Json& pvc : At(cluster, "/keptClaims")) {
    rows.push_back({"Kept PVC", TextAt(pvc, "/name") + ": " + TextAt(pvc, "/message")});
    rows.push_back({"To export it", TextAt(pvc, "/command")});
  }
  return Table(rows);
}

std::string Recovery(const Json& cluster) {
  std::vector<Row> rows = RecoveryRows(cluster);
  const std::string command = TextAt(cluster, "/recovery/command");
  if (!command.empty()) rows.push_back({"To recover", command});
  return Table(rows);
}

}  // namespace

std::vector<Row> WindowRows(const Json& cluster_status) {
  std::vector<Row> rows;
  const auto add = [&](const Json& timeline, const std::string& suffix) {
    for (const Json& window : At(timeline, "/windows")) {
      rows.push_back(
          {"Restorable",
           fmt::format("revisions {} to {}, from {} to {}{}", FormatField(window, "/from/revision"),
                       FormatField(window, "/to/revision"), FormatField(window, "/from/time"),
                       FormatField(window, "/to/time"), suffix)});
    }
  };
  const Json& backup = At(cluster_status, "/backup");
  const Json& earlier = At(backup, "/earlier");
  for (auto each = earlier.rbegin(); each != earlier.rend(); ++each) {
    add(*each, ", on the earlier timeline " + FormatField(*each, "/timeline"));
  }
  add(backup, "");
  for (const Json& warning : At(backup, "/warnings"))
    rows.push_back({"Warning", FormatField(warning, "")});
  return rows;
}

std::vector<Row> RecoveryRows(const Json& cluster_status) {
  const Json& recovery = At(cluster_status, "/recovery");
  std::vector<Row> rows;
  for (const Json& member : At(recovery, "/survivors")) {
    rows.push_back(
        {"Survives", fmt::format("{}: revision {}; its log ends at index {} of term {}",
                                 FormatField(member, "/name"), FormatField(member, "/revision"),
                                 FormatField(member, "/index"), FormatField(member, "/term"))});
  }
  for (const auto& [title, field] : {std::pair("Lost", "/lost"), std::pair("Silent", "/silent")}) {
    for (const Json& member : At(recovery, field)) {
      const std::string name = TextAt(member, "/name");
      const std::string reason = TextAt(member, "/reason");
      rows.push_back({title, reason.starts_with(name + " ") ? reason : name + ": " + reason});
    }
  }
  if (recovery.contains("atRisk")) rows.push_back({"At risk", TextAt(recovery, "/atRisk")});
  return rows;
}

std::string StatusText(const Json& status, bool verbose) {
  const Json& cluster = status["status"];
  std::string text = Summary(status);
  for (const std::string& section :
       {MemberTable(status, verbose), Notes(status), Conditions(status), InProgress(status),
        KeptPvcs(cluster), Recovery(cluster)}) {
    if (!section.empty()) text += "\n" + section;
  }
  return text;
}

}  // namespace quorate::plugin
