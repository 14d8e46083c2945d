#include "member/cli/commands/top_survey.h"

#include <fmt/format.h>

#include <future>

#include "member/common/client/diagnosis_methods.h"

namespace quorate::cli {

using admin::v1::TopResponse;

TopSurvey::TopSurvey(const ClusterClient& cluster, admin::v1::TopRequest request)
    : request_(std::move(request)), given_(cluster.OneForEachEndpoint()) {}

std::vector<TopSurvey::Answer> TopSurvey::AskAll(const std::vector<ClusterClient*>& clients) const {
  std::vector<std::future<Answer>> calls;
  calls.reserve(clients.size());
  for (ClusterClient* client : clients) {
    calls.push_back(std::async(std::launch::async, [this, client]() -> Answer {
      TopResponse response;
      QUORATE_RETURN_IF_ERROR(client->Call(client::kTop.path, request_, response));
      return response;
    }));
  }
  std::vector<Answer> answers;
  answers.reserve(calls.size());
  for (std::future<Answer>& call : calls) answers.push_back(call.get());
  return answers;
}

// Null if the member has no URL to use.
ClusterClient* TopSurvey::ClientFor(const TopResponse::Member& member) {
  const std::vector urls(member.client_urls().begin(), member.client_urls().end());
  if (const auto known = advertised_.find(urls); known != advertised_.end()) return &known->second;
  std::optional<ClusterClient> client = given_.front().At(urls);
  return client ? &advertised_.emplace(urls, *std::move(client)).first->second : nullptr;
}

absl::StatusOr<reports::TopResponses> TopSurvey::Ask() {
  std::vector<ClusterClient*> clients;
  for (ClusterClient& client : given_) clients.push_back(&client);
  const std::vector<Answer> first = AskAll(clients);
  const auto good = std::ranges::find_if(first, [](const Answer& answer) { return answer.ok(); });
  if (good == first.end()) return first.front().status();
  const TopResponse& guide = **good;

  // By id. Two endpoints may lead to one member.
  std::map<uint64_t, Answer> answers;
  for (const Answer& answer : first) {
    if (!answer.ok()) continue;
    if (answer->cluster_id() != guide.cluster_id()) {
      return absl::InvalidArgumentError("--endpoints names members of different clusters");
    }
    answers.emplace(answer->member_id(), answer);
  }
  clients.clear();
  std::vector<uint64_t> asked;
  for (const TopResponse::Member& member : guide.members()) {
    if (answers.contains(member.id())) continue;
    answers[member.id()] = absl::UnavailableError(
        member.client_urls().empty() ? "it has not started"
                                     : "its client URLs do not lead to it; add it to --endpoints");
    ClusterClient* client = ClientFor(member);
    if (client == nullptr || std::ranges::count(clients, client) > 0) continue;
    client->UseTokenOf(given_[good - first.begin()]);
    clients.push_back(client);
    asked.push_back(member.id());
  }
  auto id = asked.begin();
  for (Answer& answer : AskAll(clients)) {
    if (!answer.ok() ||
        (answer->cluster_id() == guide.cluster_id() && answer->member_id() == *id)) {
      answers[*id] = std::move(answer);
    }
    ++id;
  }

  reports::TopResponses by_name;
  for (auto& [member_id, answer] : answers) {
    const auto listed = std::ranges::find(guide.members(), member_id, &TopResponse::Member::id);
    const bool named = listed != guide.members().end() && !listed->name().empty() &&
                       !by_name.contains(listed->name());
    by_name.emplace(named ? listed->name() : fmt::format("{:x}", member_id), std::move(answer));
  }
  return by_name;
}

}  // namespace quorate::cli
