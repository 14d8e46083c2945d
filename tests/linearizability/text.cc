#include "tests/linearizability/text.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace quorate::linearizability {
namespace {

using Halves = std::pair<std::string, std::string>;

struct Verb {
  Call::Kind kind;
  const char* word;
  bool has_subject;
  bool has_number;
};

constexpr Verb kVerbs[] = {
    {Call::Kind::kGrant, "grant", true, true},      {Call::Kind::kRenew, "renew", true, false},
    {Call::Kind::kProbe, "probe", true, false},     {Call::Kind::kRevoke, "revoke", true, false},
    {Call::Kind::kLeases, "leases", false, false},  {Call::Kind::kLock, "lock", true, false},
    {Call::Kind::kUnlock, "unlock", true, false},   {Call::Kind::kAllow, "allow", true, false},
    {Call::Kind::kUse, "use", true, false},         {Call::Kind::kDeny, "deny", true, false},
    {Call::Kind::kCompact, "compact", false, true}, {Call::Kind::kReread, "reread", false, true},
    {Call::Kind::kRewatch, "rewatch", false, true},
};

// Reads the words of one line. After a syntax error it returns empty values, and is no longer ok.
class LineReader {
 public:
  explicit LineReader(const std::string& line)
      : words_(absl::StrSplit(line, ' ', absl::SkipEmpty())) {}

  bool ReadInto(History& history) {
    if (words_.empty() || words_[0].starts_with('#')) return true;
    if (Take("watch")) {
      history.watches.push_back({Word(), ReadRange(), Number(Word()), {}});
    } else if (Take("event")) {
      if (history.watches.empty()) return false;
      history.watches.back().deliveries.push_back(ReadDelivery());
    } else {
      Call call{Word(), Number(Word()), Number(Word())};
      if (ReadCall(call)) {
        history.calls.push_back(std::move(call));
      } else {
        history.operations.push_back({call.client, call.called, call.returned, ReadRequest(), {}});
        if (Take("->")) history.operations.back().reply = ReadReply();
      }
    }
    return ok_ && !More();
  }

 private:
  bool More() const { return ok_ && next_ < words_.size(); }

  bool Take(std::string_view word) {
    if (!More() || words_[next_] != word) return false;
    ++next_;
    return true;
  }

  std::string Word() {
    ok_ = More();
    return ok_ ? words_[next_++] : "";
  }

  int64_t Number(const std::string& word) {
    int64_t number = 0;
    ok_ &= absl::SimpleAtoi(word, &number);
    return number;
  }

  static Halves Split(const std::string& word, const char* mark) {
    return absl::StrSplit(word, absl::MaxSplits(mark, 1));
  }

  Range ReadRange() {
    auto [key, end] = Split(Word(), "..");
    return {key, end};
  }

  Condition ReadCondition() {
    const std::string word = Word();
    if (const auto [key, value] = Split(word, "="); key != word) return {key, value};
    const auto [key, modified] = Split(word, "@");
    return {key, std::nullopt, Number(modified)};
  }

  std::vector<Step> ReadSteps() {
    for (std::vector<Step> steps;;) {
      if (Take("get")) {
        steps.push_back({Step::Kind::kGet, ReadRange()});
      } else if (Take("delete")) {
        steps.push_back({Step::Kind::kDelete, ReadRange()});
      } else if (Take("put")) {
        steps.push_back({Step::Kind::kPut, {Word()}, Word()});
      } else if (Take("attach")) {
        steps.push_back({Step::Kind::kPut, {Word()}, Word(), Word()});
      } else {
        return steps;
      }
    }
  }

  Request ReadRequest() {
    Request request{.stale = Take("stale")};
    while (Take("if")) request.conditions.push_back(ReadCondition());
    request.then = ReadSteps();
    if (Take("else")) request.otherwise = ReadSteps();
    return request;
  }

  Reply ReadReply() {
    Reply reply{Number(Word()), !Take("failed")};
    while (Take("[")) {
      std::vector<Entry>& found = reply.results.emplace_back();
      while (ok_ && !Take("]")) {
        const auto [key, rest] = Split(Word(), "=");
        const auto [value, modified] = Split(rest, "@");
        found.push_back({key, value, Number(modified)});
      }
    }
    return reply;
  }

  // Returns false, and reads nothing, if the line is a transaction.
  bool ReadCall(Call& call) {
    const Verb* verb = std::ranges::find_if(kVerbs, [&](auto& each) { return Take(each.word); });
    if (verb == std::end(kVerbs)) return false;
    call.kind = verb->kind;
    if (verb->has_subject) call.subject = Word();
    if (verb->has_number) call.number = Number(Word());
    if (!Take("->")) return true;
    Call::Answer answer{.yes = Take("yes")};
    if (!answer.yes && !Take("no")) ok_ = false;
    if (More()) answer.revision = Number(Word());
    while (call.kind == Call::Kind::kLeases && More()) answer.leases.push_back(Word());
    call.answer = std::move(answer);
    return true;
  }

  Delivery ReadDelivery() {
    Delivery delivery{Number(Word()), Number(Word())};
    while (More()) {
      const std::string word = Word();
      const auto [key, value] = Split(word, "=");
      delivery.changes.push_back({key, key == word ? std::nullopt : std::optional(value)});
    }
    return delivery;
  }

  const std::vector<std::string> words_;
  size_t next_ = 0;
  bool ok_ = true;
};

std::string RangeText(const Range& range) {
  return range.end.empty() ? range.key : range.key + ".." + range.end;
}

std::string StepsText(const std::vector<Step>& steps) {
  std::string text;
  for (const auto& [kind, range, value, lease] : steps) {
    if (kind == Step::Kind::kGet) text += " get " + RangeText(range);
    if (kind == Step::Kind::kDelete) text += " delete " + RangeText(range);
    if (kind != Step::Kind::kPut) continue;
    text += lease.empty() ? fmt::format(" put {} {}", range.key, value)
                          : fmt::format(" attach {} {} {}", range.key, value, lease);
  }
  return text;
}

}  // namespace

absl::StatusOr<History> Parse(std::istream& text) {
  History history;
  std::string line;
  for (int number = 1; std::getline(text, line); ++number) {
    if (LineReader(line).ReadInto(history)) continue;
    return absl::InvalidArgumentError(
        fmt::format("line {} is not as tests/linearizability/text.h describes: {}", number, line));
  }
  return history;
}

std::string ToText(const Reply& reply) {
  std::string text = fmt::format("{}{}", reply.revision, reply.succeeded ? "" : " failed");
  for (const std::vector<Entry>& found : reply.results) {
    text += " [";
    for (const auto& [key, value, modified] : found) {
      text += fmt::format(" {}={}@{}", key, value, modified);
    }
    text += " ]";
  }
  return text;
}

std::string ToText(const Operation& operation) {
  const auto& [client, called, returned, request, reply] = operation;
  std::string text = fmt::format("{} {} {}", client, called, returned);
  if (request.stale) text += " stale";
  for (const auto& [key, value, modified] : request.conditions) {
    text += value ? fmt::format(" if {}={}", key, *value) : fmt::format(" if {}@{}", key, modified);
  }
  text += StepsText(request.then);
  if (!request.otherwise.empty()) text += " else" + StepsText(request.otherwise);
  return reply ? text + " -> " + ToText(*reply) : text;
}

std::string ToText(const Call& call) {
  const Verb& verb = *std::ranges::find(kVerbs, call.kind, &Verb::kind);
  std::string text = fmt::format("{} {} {} {}", call.client, call.called, call.returned, verb.word);
  if (verb.has_subject) text += " " + call.subject;
  if (verb.has_number) text += fmt::format(" {}", call.number);
  if (!call.answer) return text;
  text += call.answer->yes ? " -> yes" : " -> no";
  if (call.answer->revision != 0) text += fmt::format(" {}", call.answer->revision);
  for (const std::string& lease : call.answer->leases) text += " " + lease;
  return text;
}

std::string ToText(const std::vector<Change>& changes) {
  std::vector<std::string> words;
  words.reserve(changes.size());
  for (const auto& [key, value, lease] : changes) words.push_back(value ? key + "=" + *value : key);
  return fmt::format("{}", fmt::join(words, " "));
}

std::string ToText(const Delivery& delivery) {
  return fmt::format("event {} {} {}", delivery.time, delivery.revision, ToText(delivery.changes));
}

std::string ToText(const Watch& watch) {
  return fmt::format("watch {} {} {}", watch.client, RangeText(watch.range), watch.from);
}

std::string ToText(const History& history) {
  std::string text;
  for (const Operation& operation : history.operations) text += ToText(operation) + "\n";
  for (const Call& call : history.calls) text += ToText(call) + "\n";
  for (const Watch& watch : history.watches) {
    text += ToText(watch) + "\n";
    for (const Delivery& delivery : watch.deliveries) text += ToText(delivery) + "\n";
  }
  return text;
}

}  // namespace quorate::linearizability
