#include "tests/history/text.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <utility>

namespace quorate::history {
namespace {

using Halves = std::pair<std::string, std::string>;

// Reads the words of one line. After a mistake it gives empty values, and is no longer ok.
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
      history.operations.push_back({Word(), Number(Word()), Number(Word()), ReadRequest(), {}});
      if (Take("->")) history.operations.back().reply = ReadReply();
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
  for (const auto& [kind, range, value] : steps) {
    if (kind == Step::Kind::kGet) text += " get " + RangeText(range);
    if (kind == Step::Kind::kDelete) text += " delete " + RangeText(range);
    if (kind == Step::Kind::kPut) text += fmt::format(" put {} {}", range.key, value);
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
        fmt::format("line {} is not as tests/history/text.h describes: {}", number, line));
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

std::string ToText(const std::vector<Change>& changes) {
  std::vector<std::string> words;
  words.reserve(changes.size());
  for (const auto& [key, value] : changes) words.push_back(value ? key + "=" + *value : key);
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
  for (const Watch& watch : history.watches) {
    text += ToText(watch) + "\n";
    for (const Delivery& delivery : watch.deliveries) text += ToText(delivery) + "\n";
  }
  return text;
}

}  // namespace quorate::history
