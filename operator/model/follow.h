#pragma once

// Standbys: spec.follow, and what members report about it. docs/standby.md has the terms.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/model/backup.h"

namespace quorate::admin::v1 {
class FollowStatus;
}

namespace quorate::model {

// There are endpoints, or there is a bucket.
struct Follow {
  std::vector<std::string> endpoints;
  std::string secret;
  std::optional<Storage> storage;
  std::string encryption_secret;

  bool operator==(const Follow&) const = default;
};

// The last promotion that was asked for.
struct Promotion {
  enum class State { kNone, kRequested, kRefused, kDone };

  uint64_t id = 0;
  State state = State::kNone;
  std::string outcome;  // In words.
};

// All fields are empty for a cluster that has nothing to do with following.
struct FollowReport {
  bool configured = false;  // The member's flags name a source.
  bool standby = false;
  bool copying = false;    // It has no complete copy of the source.
  bool promoting = false;  // The source may be fenced, and requests wait.
  // It rises whenever the cluster's role may have changed.
  uint64_t generation = 0;
  std::string diverged;
  std::string error;
  std::string progress;
  std::chrono::milliseconds lag{};
  int64_t proven_revision = 0;
  bool has_stragglers = false;
  bool source_unfenced = false;
  bool has_standby = false;  // On a primary: the flags name its own standby.
  Promotion promotion;
};

FollowReport ReadFollowReport(const admin::v1::FollowStatus& wire);

// The endpoints, or the archive.
std::string Describe(const Follow& follow);

}  // namespace quorate::model
