#include "member/audit/lines.h"

#include <fmt/format.h>

#include "member/audit/details.h"
#include "member/common/reports/text.h"
#include "member/common/rpc/call_metrics.h"
#include "member/diagnosis/answered.h"

namespace quorate::audit {
namespace {

using api::Command;

// `log` shows the rest.
constexpr size_t kMaxListedKeys = 1000;

bool IsAudited(const Command& command) {
  switch (command.action_case()) {
    case Command::kLeaseDecisions:
      return !command.lease_decisions().expired().empty();
    case Command::ACTION_NOT_SET:
    case Command::kCompareDigests:
    case Command::kMarkArchive:
    case Command::kRaiseFormat:
    case Command::kSetQuota:
    case Command::kFollow:
    case Command::kIssueToken:
    case Command::kTouchTokens:
    case Command::kExpireTokens:
      return false;
    default:
      return true;
  }
}

void AppendNumber(std::string_view name, auto number, std::string& line) {
  const fmt::format_int digits(number);
  line.append(",\"").append(name).append("\":").append(digits.data(), digits.size());
}

}  // namespace

void Lines::AddChange(const store::AppliedCommand& applied) {
  const Command& command = applied.command;
  if (!IsAudited(command)) return;
  static const google::protobuf::Descriptor& kCommand = *Command::descriptor();
  const auto& action = *kCommand.FindFieldByNumber(command.action_case());
  Begin("change", applied.author.time_ms());
  AppendText("action",
             command.has_lease_decisions() ? std::string_view("lease_expiry") : action.name(),
             text_);
  AppendNumber("index", Raw(applied.index), text_);
  AppendNumber("revision", applied.revision, text_);
  AddCaller(applied.author.user(), applied.author.trusted(), command.caller().client());
  // The keys say all of a Put or a Txn.
  if (!command.has_put() && !command.has_txn() && !command.has_lease_decisions() &&
      action.message_type() != nullptr) {
    text_.append(",\"request\":")
        .append(DetailsOf(Command::GetReflection()->GetMessage(command, &action)));
  }
  AddKeys(applied.events);
  End();
}

void Lines::AddCall(const CallLine& call, const absl::Status& status, uint64_t time_ms) {
  const bool ended_well = status.ok() || absl::IsCancelled(status);
  Begin(ended_well ? "call" : diagnosis::IsFailure(status) ? "failed" : "refused", time_ms);
  AppendText("method", call.path.substr(call.path.rfind('.') + 1), text_);
  AddCaller(call.user, call.trusted, call.client);
  if (!call.details.empty()) {
    text_.append(",\"request\":").append(call.details);
  } else if (!call.key.empty()) {
    std::string keys;
    AppendText("key", call.key, keys);
    if (!call.range_end.empty()) AppendText("rangeEnd", call.range_end, keys);
    text_.append(",\"request\":{").append(keys, 1).push_back('}');
  }
  if (!ended_well) {
    AppendText("status", rpc::CodeName(status.code()), text_);
    AppendText("error", Message(status), text_);
  }
  End();
}

std::string Lines::LossLine(uint64_t count, uint64_t time_ms) {
  Lines lines;
  lines.Begin("lost", time_ms);
  AppendNumber("count", count, lines.text_);
  lines.End();
  return lines.Take();
}

std::string Lines::Take() {
  count_ = 0;
  return std::exchange(text_, {});
}

// A support bundle leaves out the lines that begin so.
void Lines::Begin(std::string_view kind, uint64_t time_ms) {
  if (std::exchange(time_ms_, time_ms) != time_ms || time_text_.empty()) {
    time_text_ = reports::FormatExactTime(time_ms);
  }
  text_.append(R"({"audit":")")
      .append(kind)
      .append(R"(","time":")")
      .append(time_text_)
      .push_back('"');
}

void Lines::AddCaller(std::string_view user, bool trusted, std::string_view client) {
  if (!user.empty()) AppendText("user", user, text_);
  if (trusted) text_ += R"(,"admin":true)";
  if (!client.empty()) AppendText("client", client, text_);
}

void Lines::AddKeys(std::span<const store::Event> events) {
  if (events.empty()) return;
  const size_t listed = std::min(events.size(), kMaxListedKeys);
  text_ += R"(,"keys":[)";
  for (const store::Event& event : events.first(listed)) {
    text_ += event.change.deleted ? R"({"change":"delete")" : R"({"change":"put")";
    AppendText("key", event.key, text_);
    text_ += "},";
  }
  text_.back() = ']';
  if (listed < events.size()) AppendNumber("moreKeys", events.size() - listed, text_);
}

void Lines::End() {
  text_ += "}\n";
  ++count_;
}

}  // namespace quorate::audit
