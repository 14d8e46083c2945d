// What `quorate backup` prints. No I/O.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/ancestry.h"

namespace quorate::cli {

// What `list` or `verify` found out about one timeline.
struct TimelineFindings {
  archive::Timeline timeline;
  archive::Listing outline;
  // The timeline is one of the branches of a fork.
  bool is_branch = false;
  // Sentences, each of which names an object.
  std::vector<std::string> faults;
};

std::string TimelinesAsTable(const std::vector<TimelineFindings>& timelines);
std::string TimelinesAsJson(const bucket::Bucket& bucket,
                            const std::vector<TimelineFindings>& timelines);

std::string PrunedAsJson(const std::string& timeline, uint64_t objects);

struct RestoredMember {
  admin::v1::Origin origin;
  std::string data_dir;
  ClusterId cluster{};
  MemberId member{};
};

std::string RestoredAsText(const RestoredMember& restored);
std::string RestoredAsJson(const RestoredMember& restored);

}  // namespace quorate::cli
