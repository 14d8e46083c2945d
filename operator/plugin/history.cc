#include "operator/plugin/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "member/common/base/escape.h"

namespace quorate::plugin {
namespace {

Json OwnEntry(const Json& operation) {
  Json entry = {{"kind", TextAt(operation, "/kind")},
                {"startedAt", TextAt(operation, "/startedAt")},
                {"outcome", operation.contains("finishedAt") ? "Succeeded" : "Running"},
                {"message", TextAt(operation, "/reason")},
                {"steps", operation.value("steps", Json::array())}};
  if (operation.contains("finishedAt")) entry["finishedAt"] = operation["finishedAt"];
  if (operation.contains("calledOff")) {
    entry["outcome"] = "CalledOff";
    entry["message"] = TextAt(operation, "/reason") + "; " + TextAt(operation, "/calledOff");
  }
  return entry;
}

Json RequestedEntry(const std::string& kind, const Json& resource) {
  const Json status = resource.value("status", Json::object());
  Json entry = {
      {"kind", kind},
      {"name", kube::KeyOf(resource).name},
      {"startedAt", status.value("startedAt", TextAt(resource, "/metadata/creationTimestamp"))},
      {"outcome", WasRefused(resource) ? "Refused" : status.value("phase", "Pending")},
      {"message", status.contains("location") ? SnapshotText(status) : TextAt(status, "/message")},
      {"steps", status.value("steps", Json::array())}};
  for (const char* field : {"finishedAt", "requestedBy"}) {
    if (status.contains(field)) entry[field] = status[field];
  }
  return entry;
}

// The operator's own record of a QuorateOperation repeats its steps, and names it in the reason.
bool IsShownByRequest(const Json& operation, const Json& requests) {
  const std::string reason = TextAt(operation, "/reason") + " ";
  return std::ranges::any_of(requests, [&](const Json& request) {
    return reason.find("QuorateOperation " + kube::KeyOf(request).name + " ") != reason.npos;
  });
}

}  // namespace

Json HistoryJson(const Json& resource, const Json& operations, const Json& backups) {
  std::vector<Json> entries;
  for (const Json& operation : operations) {
    entries.push_back(RequestedEntry(TextAt(operation, "/spec/type"), operation));
  }
  for (const Json& backup : backups) entries.push_back(RequestedEntry("Backup", backup));
  Json own = At(resource, "/status/history");
  own.push_back(At(resource, "/status/operation"));
  for (const Json& operation : own) {
    if (operation.is_null() || IsShownByRequest(operation, operations)) continue;
    entries.push_back(OwnEntry(operation));
  }
  std::ranges::stable_sort(entries, {},
                           [](const Json& entry) { return TextAt(entry, "/startedAt"); });
  return entries;
}

std::string HistoryText(const Json& history) {
  if (history.empty()) return "Nothing has been done to this cluster yet.\n";
  std::string text;
  for (const Json& entry : history) {
    const std::string started = entry["startedAt"];
    text += fmt::format(
        "{}{}  {}{}: {}{}\n", text.empty() ? "" : "\n", started, TextAt(entry, "/kind"),
        entry.contains("name") ? " " + TextAt(entry, "/name") : "", TextAt(entry, "/outcome"),
        entry.contains("finishedAt") ? " after " + Elapsed(started, entry["finishedAt"]) : "");
    if (entry.contains("requestedBy")) {
      text += fmt::format("  requested by {}\n", EscapedIfOdd(TextAt(entry, "/requestedBy")));
    }
    if (entry["message"] != "") text += fmt::format("  {}\n", TextAt(entry, "/message"));
    for (const Json& step : entry["steps"]) text += fmt::format("  - {}\n", StepText(step));
  }
  return text;
}

bool WasRefused(const Json& resource) {
  return TextAt(resources::ConditionOf(resource, "Ready"), "/reason") == "Refused";
}

std::string StepText(const Json& step) {
  if (step.contains("message")) return TextAt(step, "/message");
  std::string text = TextAt(step, "/action") + " " + TextAt(step, "/member");
  if (step.value("configIndex", uint64_t{0}) != 0)
    text += " at index " + FormatField(step, "/configIndex");
  const std::string confirmed_by = FormatField(step, "/confirmedBy");
  return confirmed_by.empty() ? text : text + ", confirmed by " + confirmed_by;
}

std::string SnapshotText(const Json& status) {
  return fmt::format("revision {}, {}, at {}", FormatField(status, "/revision"),
                     FormatBytes(status.value("size", uint64_t{0})), TextAt(status, "/location"));
}

}  // namespace quorate::plugin
