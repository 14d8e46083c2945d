#include "member/common/reports/top.h"

#include <fmt/format.h>

#include "member/common/base/escape.h"
#include "member/common/reports/json.h"
#include "member/common/reports/table.h"
#include "member/common/reports/text.h"

namespace quorate::reports {
namespace {

using admin::v1::TopResponse;
using Load = TopResponse::Row;

constexpr size_t kListedSlow = 10;

template <typename Item>
struct OnMember {
  std::string member;
  Item item;
};

struct Summary {
  uint64_t window_ms = 0;
  std::vector<std::string> members;
  std::map<std::string, std::string> missing;
  Load total;
  std::vector<Load> rows;
  uint64_t watchers_behind = 0;
  std::vector<OnMember<TopResponse::SlowWatcher>> watchers;
  std::vector<OnMember<TopResponse::SlowRequest>> requests;
};

void AddTo(Load& sum, const Load& load) {
  sum.set_name(load.name());
  sum.set_requests(sum.requests() + load.requests());
  sum.set_refused(sum.refused() + load.refused());
  sum.set_failed(sum.failed() + load.failed());
  sum.set_received_bytes(sum.received_bytes() + load.received_bytes());
  sum.set_sent_bytes(sum.sent_bytes() + load.sent_bytes());
  sum.set_time_us(sum.time_us() + load.time_us());
}

uint64_t Rank(const Load& load, const std::string& sort) {
  if (sort == "bytes") return load.received_bytes() + load.sent_bytes();
  if (sort == "time") return load.time_us();
  return sort == "refused" ? load.refused() : load.requests();
}

template <typename Item>
void KeepGreatest(std::vector<Item>& items, size_t limit, const auto& rank) {
  std::ranges::stable_sort(items, std::greater(), rank);
  if (items.size() > limit) items.resize(limit);
}

// In the order of names, a prefix that has nothing of its own comes directly before the longer one
// that has it all.
bool SaysNoMoreThan(const Load& prefix, const Load& next) {
  return next.name().starts_with(prefix.name()) && next.requests() == prefix.requests() &&
         (prefix.name().ends_with('/') || prefix.name().ends_with(':'));
}

Summary Summarize(const TopResponses& responses, const TopOptions& options) {
  Summary summary;
  std::map<std::string, Load> loads;
  for (const auto& [member, response] : responses) {
    if (!response.ok()) {
      summary.missing[member] = Message(response.status());
      continue;
    }
    summary.members.push_back(member);
    summary.window_ms = std::max(summary.window_ms, response->window_ms());
    AddTo(summary.total, response->total());
    for (const Load& row : response->rows()) AddTo(loads[row.name()], row);
    summary.watchers_behind += response->watchers_behind();
    for (const auto& slow : response->slow_watchers()) summary.watchers.push_back({member, slow});
    for (const auto& slow : response->slow_requests()) summary.requests.push_back({member, slow});
  }
  for (auto& [name, load] : loads) {
    if (options.by == "prefix" && !summary.rows.empty() &&
        SaysNoMoreThan(summary.rows.back(), load)) {
      summary.rows.pop_back();
    }
    summary.rows.push_back(std::move(load));
  }
  KeepGreatest(summary.rows, options.limit,
               [&](const Load& row) { return Rank(row, options.sort); });
  KeepGreatest(summary.watchers, kListedSlow,
               [](const auto& slow) { return slow.item.revisions_behind(); });
  KeepGreatest(summary.requests, kListedSlow,
               [](const auto& slow) { return slow.item.ended_ms(); });
  return summary;
}

double InSeconds(uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

std::string TimeText(uint64_t microseconds) {
  return microseconds < 10'000'000 ? fmt::format("{}ms", microseconds / 1000)
                                   : fmt::format("{}s", microseconds / 1'000'000);
}

std::string NameText(const std::string& name) {
  return name.empty() ? "(none)" : EscapedIfOdd(name);
}

// A member makes these names, of addresses alone.
std::string ClientText(const std::string& name) {
  return name.empty() ? "(none)" : Printable(name);
}

std::string KeysText(const TopResponse::Subject& subject) {
  const std::string first = NameText(subject.key());
  return subject.range_end().empty() ? first : first + " to " + EscapedIfOdd(subject.range_end());
}

std::string LoadTable(const Summary& summary, const std::string& by) {
  std::vector<Row> rows = {
      {"REQUESTS", "RECEIVED", "SENT", "TIME", "REFUSED", "FAILED", absl::AsciiStrToUpper(by)}};
  const auto add = [&](const Load& load, std::string name) {
    rows.push_back({std::to_string(load.requests()), FormatBytes(load.received_bytes()),
                    FormatBytes(load.sent_bytes()), TimeText(load.time_us()),
                    std::to_string(load.refused()), std::to_string(load.failed()),
                    std::move(name)});
  };
  for (const Load& load : summary.rows) {
    add(load, by == "client" ? ClientText(load.name()) : NameText(load.name()));
  }
  add(summary.total, "(all)");
  return Table(rows);
}

std::string WatcherTable(const Summary& summary) {
  if (summary.watchers.empty()) return "";
  std::vector<Row> rows = {{"REVISIONS BEHIND", "MEMBER", "USER", "CLIENT", "KEYS"}};
  for (const auto& [member, watcher] : summary.watchers) {
    rows.push_back({std::to_string(watcher.revisions_behind()), EscapedIfOdd(member),
                    NameText(watcher.subject().user()), ClientText(watcher.subject().client()),
                    KeysText(watcher.subject())});
  }
  return fmt::format("\nSlow watchers: {}\n{}", summary.watchers_behind, Table(rows));
}

std::string RequestTable(const Summary& summary) {
  if (summary.requests.empty()) return "";
  std::vector<Row> rows = {{"ENDED", "MEMBER", "METHOD", "STATUS", "QUEUE", "QUORUM", "DISK",
                            "APPLY", "SENDING", "SIZE", "USER", "CLIENT", "KEYS"}};
  for (const auto& [member, slow] : summary.requests) {
    rows.push_back(
        {FormatUnixMillis(slow.ended_ms()), EscapedIfOdd(member), slow.method(), slow.status(),
         TimeText(slow.queue_us()), TimeText(slow.quorum_us()), TimeText(slow.disk_us()),
         TimeText(slow.apply_us()), TimeText(slow.sending_us()),
         FormatBytes(slow.received_bytes() + slow.sent_bytes()), NameText(slow.subject().user()),
         ClientText(slow.subject().client()), KeysText(slow.subject())});
  }
  return "\nThe last slow requests\n" + Table(rows);
}

Json LoadJson(const Load& load, Json json = {}) {
  json.update({{"requests", load.requests()},
               {"receivedBytes", load.received_bytes()},
               {"sentBytes", load.sent_bytes()},
               {"seconds", InSeconds(load.time_us())},
               {"refused", load.refused()},
               {"failed", load.failed()}});
  return json;
}

Json SubjectJson(const std::string& member, const TopResponse::Subject& subject) {
  Json json = {{"member", member}, {"client", subject.client()}};
  SetBytes(json, "user", subject.user());
  SetBytes(json, "key", subject.key());
  SetBytes(json, "rangeEnd", subject.range_end());
  return json;
}

Json RequestJson(const std::string& member, const TopResponse::SlowRequest& slow) {
  Json json = SubjectJson(member, slow.subject());
  json.update({{"ended", FormatUnixMillis(slow.ended_ms())},
               {"method", slow.method()},
               {"status", slow.status()},
               {"receivedBytes", slow.received_bytes()},
               {"sentBytes", slow.sent_bytes()},
               {"seconds",
                {{"queue", InSeconds(slow.queue_us())},
                 {"quorum", InSeconds(slow.quorum_us())},
                 {"disk", InSeconds(slow.disk_us())},
                 {"apply", InSeconds(slow.apply_us())},
                 {"sending", InSeconds(slow.sending_us())}}}});
  return json;
}

}  // namespace

admin::v1::TopRequest TopOptions::Request() const {
  using admin::v1::TopRequest;
  TopRequest request;
  if (by != "user") request.set_by(by == "client" ? TopRequest::CLIENT : TopRequest::PREFIX);
  return request;
}

std::string TopAsText(const TopResponses& responses, const TopOptions& options) {
  const Summary summary = Summarize(responses, options);
  std::string text = fmt::format("The last {} s, on {} of {} members\n", summary.window_ms / 1000,
                                 summary.members.size(), responses.size());
  for (const auto& [member, cause] : summary.missing) {
    text += fmt::format("Left out: {}: {}\n", EscapedIfOdd(member), Printable(cause));
  }
  return text + LoadTable(summary, options.by) + WatcherTable(summary) + RequestTable(summary);
}

std::string TopAsJson(const TopResponses& responses, const TopOptions& options) {
  const Summary summary = Summarize(responses, options);
  Json json = {{"by", options.by},
               {"windowSeconds", InSeconds(summary.window_ms * 1000)},
               {"members", summary.members},
               {"leftOut", summary.missing},
               {"total", LoadJson(summary.total)},
               {"rows", Json::array()},
               {"watchersBehind", summary.watchers_behind},
               {"slowWatchers", Json::array()},
               {"slowRequests", Json::array()}};
  for (const Load& load : summary.rows) {
    Json name;
    SetBytes(name, "name", load.name());
    json["rows"].push_back(LoadJson(load, name));
  }
  for (const auto& [member, watcher] : summary.watchers) {
    json["slowWatchers"].push_back(SubjectJson(member, watcher.subject()));
    json["slowWatchers"].back()["revisionsBehind"] = watcher.revisions_behind();
  }
  for (const auto& [member, slow] : summary.requests) {
    json["slowRequests"].push_back(RequestJson(member, slow));
  }
  return JsonText(json, /*one_line=*/options.watch);
}

}  // namespace quorate::reports
