#include "tests/linearizability/compactions.h"

#include <algorithm>

#include "tests/linearizability/text.h"
#include "tests/linearizability/violation.h"

namespace quorate::linearizability {
namespace {

// Whether `compaction` can be the reason for which `call` was refused.
bool Explains(const Call& compaction, const Call& call) {
  if (compaction.refused() || compaction.called > call.returned) return false;
  if (call.kind == Call::Kind::kCompact) return compaction.number >= call.number;
  if (call.kind == Call::Kind::kRewatch && compaction.number != call.answer->revision) return false;
  return compaction.number > call.number;
}

// Whether the member that served `call` must have applied `compaction`, and so must have refused
// the call. A watch sees its member's own state, which can lag, so only its revision shows that.
bool Forbids(const Call& compaction, const Call& call) {
  if (!compaction.succeeded() || compaction.number <= call.number) return false;
  if (compaction.answer->revision < call.answer->revision && call.kind != Call::Kind::kCompact) {
    return true;
  }
  return call.kind != Call::Kind::kRewatch && compaction.returned < call.called;
}

}  // namespace

absl::Status CheckCompactions(const std::vector<Call>& calls) {
  using enum Call::Kind;
  std::vector<const Call*> compactions;
  for (const Call& call : calls) {
    if (call.kind == kCompact) compactions.push_back(&call);
  }
  for (const Call& call : calls) {
    if (call.kind != kCompact && call.kind != kReread && call.kind != kRewatch) continue;
    const auto explains = [&](const Call* each) { return Explains(*each, call); };
    if (call.refused() && std::ranges::none_of(compactions, explains)) {
      return Violation("a call met a compaction that nobody had asked for", {ToText(call)});
    }
    if (!call.succeeded()) continue;
    for (const Call* compaction : compactions) {
      if (!Forbids(*compaction, call)) continue;
      return Violation("a call ignored a compaction", {ToText(*compaction), ToText(call)});
    }
  }
  return absl::OkStatus();
}

}  // namespace quorate::linearizability
