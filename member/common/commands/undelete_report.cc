#include "member/common/commands/undelete_report.h"

#include <fmt/format.h>

#include "member/common/base/escape.h"
#include "member/common/reports/json.h"
#include "member/common/reports/table.h"

namespace quorate::commands {
namespace {

struct OutcomeWords {
  Outcome outcome;
  const char* action;
  const char* summary;
  const char* dry_summary;
};

// In the order of the enum.
constexpr OutcomeWords kOutcomeWords[] = {
    {Outcome::kRestored, "restore", "Restored", "Would restore"},
    {Outcome::kOverwritten, "overwrite", "Overwritten", "Would overwrite"},
    {Outcome::kUnchanged, "unchanged", "Already as they were", nullptr},
    {Outcome::kKept, "keep", "Kept with a later value, which --overwrite replaces", nullptr},
    {Outcome::kLeaseEnded, "skip",
     "Skipped because their lease has ended; --without-lease writes them", nullptr}};

const char* ActionOf(KeyPlan plan) { return kOutcomeWords[static_cast<int>(plan.outcome)].action; }

std::string LeaseText(int64_t past_lease, KeyPlan plan) {
  if (past_lease == 0 || plan.outcome == Outcome::kKept) return "-";
  return fmt::format("{:x}{}", past_lease, plan.lease == 0 ? " (ended)" : "");
}

}  // namespace

absl::Status UndeleteReport::Begin(int64_t revision, bool archived) {
  revision_ = revision;
  archived_ = archived;
  const std::string text = fmt::format(
      "Going back to revision {}, from the {}.{}\n", revision, archived ? "archive" : "store",
      dry_run_ ? " This is a dry run, which changes nothing." : "");
  if (!context_.json) return context_.print(text);
  // A run that is killed must have said how to go on.
  if (!dry_run_) context_.tell(text);
  return absl::OkStatus();
}

void UndeleteReport::Add(const mvccpb::KeyValue& past, KeyPlan plan) {
  ++counts_[plan.outcome];
  if (plan.outcome == Outcome::kUnchanged) return;
  keys_.push_back({past.key(), past.value().size(), past.lease(), plan});
}

absl::Status UndeleteReport::Flush() {
  if (context_.json || keys_.empty()) return absl::OkStatus();
  std::vector<reports::Row> rows;
  if (widths_.empty()) rows.push_back({"ACTION", "SIZE", "LEASE", "KEY"});
  for (const auto& [key, bytes, past_lease, plan] : std::exchange(keys_, {})) {
    rows.push_back({ActionOf(plan), reports::FormatBytes(bytes), LeaseText(past_lease, plan),
                    EscapedIfOdd(key)});
  }
  return context_.print(reports::Table(rows, widths_));
}

absl::Status UndeleteReport::End(bool succeeded) {
  QUORATE_RETURN_IF_ERROR(Flush());
  return context_.print(context_.json ? JsonSummary(succeeded) : Summary());
}

std::string UndeleteReport::Summary() const {
  std::string text;
  for (const auto& [outcome, count] : counts_) {
    const OutcomeWords& words = kOutcomeWords[static_cast<int>(outcome)];
    text += fmt::format("{}: {}\n",
                        dry_run_ && words.dry_summary ? words.dry_summary : words.summary, count);
  }
  return text;
}

std::string UndeleteReport::JsonSummary(bool succeeded) const {
  using reports::Json;
  Json json = {{"revision", revision_},
               {"source", archived_ ? "archive" : "store"},
               {"dryRun", dry_run_},
               {"finished", succeeded}};
  for (const OutcomeWords& words : kOutcomeWords) {
    json["counts"][words.action] = counts_.contains(words.outcome) ? counts_.at(words.outcome) : 0;
  }
  Json& keys = json["keys"] = Json::array();
  for (const auto& [key, bytes, past_lease, plan] : keys_) {
    Json& row = keys.emplace_back(Json{{"action", ActionOf(plan)}, {"valueBytes", bytes}});
    reports::SetBytes(row, "key", key);
    if (past_lease == 0 || plan.outcome == Outcome::kKept) continue;
    row["lease"] = fmt::format("{:x}", past_lease);
    row["leaseEnded"] = plan.lease == 0;
  }
  return reports::JsonText(json);
}

}  // namespace quorate::commands
