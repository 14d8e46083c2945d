#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "member/common/base/status.h"
#include "operator/model/backup.h"

namespace quorate::plan {

// Each write has an id of its own, so histories that have parted never compare as equal.
struct Written {
  int64_t revision = 0;
  int id = 0;

  bool operator==(const Written&) const = default;
};

using History = std::vector<Written>;

// A model of the timelines under one prefix, and of how a member chooses among them by the rules in
// member/common/api/backup.proto.
class Bucket {
 public:
  struct Found {
    std::string timeline;
    model::Point point;
    History history;
  };

  // A leader ships all that it has. If another has written to its timeline, it begins a new one,
  // which changes `ancestry`.
  void Ship(ClusterId cluster, model::Ancestry& ancestry, const model::Point& end,
            const History& history);
  absl::StatusOr<Found> Find(const model::FromArchive& source) const;

  // Another cluster is restored from the timeline, and archives writes of its own beside it.
  void Rehearse(const std::string& timeline);
  // A copy of the cluster's volumes runs elsewhere, and adds to the timeline itself.
  void RunCopyOfVolumes(const std::string& timeline);

  std::string NewName() { return "timeline-" + std::to_string(++last_number_); }
  bool Has(const std::string& timeline) const { return timelines_.contains(timeline); }

  // How far each cluster has uploaded. An entry that a test adds is an archive of format 1.
  std::map<ClusterId, model::Point> ends;

 private:
  struct Line {
    ClusterId cluster{};
    model::Point end;
    History history;
    uint64_t last_writer = 0;
  };

  absl::StatusOr<Found> FindEnd(const model::FromArchive& source) const;
  void AddForeignWrite(Line& line);

  std::map<std::string, Line> timelines_;
  bool forked_ = false;
  int last_number_ = 0;
};

}  // namespace quorate::plan
