// Decides whose history a restore means, and refuses to guess.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// As in admin.v1.ArchiveSource: the first that is set counts.
struct Whose {
  std::string timeline;
  admin::v1::Ancestry ancestry;
  ClusterId cluster{};
};

struct Choice {
  // The first entry with `left_at` is the newest point.
  History history;
  // The asking cluster's own timelines that are not in that history, because a person chose
  // another.
  History abandoned;
  // Set if a writer that the cluster does not know has added to its timeline. The history then ends
  // before that, and whatever may lie beyond it is refused with this error.
  absl::Status doubt;
  // The first entry's end is known to be this cluster's, as the others' are. Otherwise it is only
  // the furthest object, by whichever writer.
  bool end_is_vouched = false;
};

// It blocks, and reads only names.
//
// NotFound: there is no archive, or not the one that was named. FailedPrecondition: it has a fork.
// InvalidArgument: it holds unrelated clusters. DataLoss: a head or a whole timeline is missing.
absl::StatusOr<Choice> ChooseHistory(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                     const Whose& whose);

absl::Status NoSuchTimeline(const bucket::Bucket& bucket, std::span<const Timeline> timelines,
                            std::string_view name);

// "NAME (...) and NAME (...)".
std::string DescribeBranches(std::span<const Timeline* const> branches);

}  // namespace quorate::archive
