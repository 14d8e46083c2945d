#pragma once

#include <map>

#include "member/cli/commands/cluster_call.h"
#include "member/common/reports/top.h"

namespace quorate::cli {

// Asks every member for its Top, in parallel: first at the given endpoints, and then each other
// member at the client URLs that it advertises. Connections and logins last between rounds.
class TopSurvey {
 public:
  TopSurvey(const ClusterClient& cluster, admin::v1::TopRequest request);

  // Fails only if none of the given endpoints answers.
  absl::StatusOr<reports::TopResponses> Ask();

 private:
  using Answer = absl::StatusOr<admin::v1::TopResponse>;

  std::vector<Answer> AskAll(const std::vector<ClusterClient*>& clients) const;
  ClusterClient* ClientFor(const admin::v1::TopResponse::Member& member);

  const admin::v1::TopRequest request_;
  std::vector<ClusterClient> given_;
  // By the member's URLs.
  std::map<std::vector<std::string>, ClusterClient> advertised_;
};

}  // namespace quorate::cli
