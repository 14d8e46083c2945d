#include "member/cli/commands/backup_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "member/cli/commands/table.h"

namespace quorate::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

// With a wrong key, every object has a fault.
constexpr size_t kFaultsShown = 10;

std::string HexId(auto id) { return fmt::format("{:x}", Raw(id)); }

uint64_t StoredBytes(const archive::Listing& listing) {
  uint64_t bytes = 0;
  for (const archive::ObjectInfo& object : listing.snapshots) bytes += object.size;
  for (const archive::ObjectInfo& object : listing.changes) bytes += object.size;
  return bytes;
}

// One row for each window. The first row also describes the timeline.
std::vector<Row> RowsOf(const TimelineFindings& found) {
  std::vector<Row> rows;
  for (const admin::v1::Window& window : found.outline.Windows()) {
    rows.push_back({"", "", "",
                    fmt::format("{} to {}", window.first().revision(), window.last().revision()),
                    archive::TimeText(window.first().time_ms()),
                    archive::TimeText(window.last().time_ms()), ""});
  }
  if (rows.empty()) rows.push_back({"", "", "", "none", "", "", ""});
  rows[0][0] = found.timeline.name;
  rows[0][1] = HexId(found.timeline.cluster);
  if (const archive::Ancestor* parent = found.timeline.parent()) {
    rows[0][2] = fmt::format("{} at {}", parent->timeline(), parent->left_at().revision());
  }
  rows[0].back() = SizeText(StoredBytes(found.outline));
  return rows;
}

OrderedJson PointAsJson(const archive::Point& point) {
  return {{"revision", point.revision()}, {"time", archive::TimeText(point.time_ms())}};
}

OrderedJson TimelineAsJson(const bucket::Bucket& bucket, const TimelineFindings& found) {
  OrderedJson windows = OrderedJson::array();
  for (const admin::v1::Window& window : found.outline.Windows()) {
    windows.push_back(
        {{"first", PointAsJson(window.first())}, {"last", PointAsJson(window.last())}});
  }
  OrderedJson snapshots = OrderedJson::array();
  for (const archive::ObjectInfo& object : found.outline.snapshots) {
    snapshots.push_back({{"revision", object.point.revision()},
                         {"takenAt", archive::TimeText(object.taken_ms)},
                         {"size", object.size},
                         {"location", bucket.Describe(object.key)}});
  }
  OrderedJson parent;
  if (const archive::Ancestor* ancestor = found.timeline.parent()) {
    parent = {{"name", ancestor->timeline()}, {"point", PointAsJson(ancestor->left_at())}};
  }
  return {{"name", found.timeline.name},
          {"clusterID", HexId(found.timeline.cluster)},
          {"family", found.timeline.family},
          {"parent", parent},
          {"branch", found.is_branch},
          {"size", StoredBytes(found.outline)},
          {"windows", windows},
          {"snapshots", snapshots},
          {"faults", found.faults}};
}

// A path need not be UTF-8.
std::string Printed(const OrderedJson& json) {
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace

std::string TimelinesAsTable(const std::vector<TimelineFindings>& timelines) {
  std::vector<Row> rows;
  std::string faults;
  std::string branches;
  for (const TimelineFindings& found : timelines) {
    std::ranges::move(RowsOf(found), std::back_inserter(rows));
    if (found.is_branch) branches += fmt::format("  {}\n", DescribeBranch(found.timeline));
    const size_t shown = std::min(found.faults.size(), kFaultsShown);
    for (size_t i = 0; i < shown; ++i) faults += found.faults[i] + "\n";
    if (shown < found.faults.size()) {
      faults += fmt::format("and {} more in {}; --write-out=json lists all\n",
                            found.faults.size() - shown, found.timeline.name);
    }
  }
  if (!branches.empty()) {
    branches.insert(
        0, "The archive has a fork, so a restore must name its --timeline. The branches:\n");
  }
  return Table({"TIMELINE", "CLUSTER ID", "PARENT", "REVISIONS", "FROM", "TO", "SIZE"}, rows) +
         branches + faults;
}

std::string TimelinesAsJson(const bucket::Bucket& bucket,
                            const std::vector<TimelineFindings>& timelines) {
  OrderedJson all = OrderedJson::array();
  for (const TimelineFindings& found : timelines) all.push_back(TimelineAsJson(bucket, found));
  return Printed({{"lines", all}});
}

std::string PrunedAsJson(const std::string& timeline, uint64_t objects) {
  return Printed({{"timeline", timeline}, {"deletedObjects", objects}});
}

std::string RestoredAsText(const RestoredMember& restored) {
  const admin::v1::Origin& origin = restored.origin;
  return fmt::format(
      "Restored revision {} ({}) of {} into {}\n"
      "It is member {} of the new cluster {}, which begins at revision {}\n",
      origin.point().revision(), archive::TimeText(origin.point().time_ms()), origin.source(),
      restored.data_dir, HexId(restored.member), HexId(restored.cluster), origin.first_revision());
}

std::string RestoredAsJson(const RestoredMember& restored) {
  return Printed({{"source", restored.origin.source()},
                  {"point", PointAsJson(restored.origin.point())},
                  {"dataDir", restored.data_dir},
                  {"clusterID", HexId(restored.cluster)},
                  {"memberID", HexId(restored.member)},
                  {"firstRevision", restored.origin.first_revision()}});
}

}  // namespace quorate::cli
