#include "operator/plugin/text.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>

namespace quorate::plugin {

std::string FormatField(const Json& object, const char* pointer) {
  const Json& value = At(object, pointer);
  if (value.is_string()) return value;
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  Row items;
  for (const Json& item : value) items.push_back(FormatField(item, ""));
  return fmt::to_string(fmt::join(items, ", "));
}

std::string Elapsed(const std::string& from, const std::string& to) {
  absl::Time start;
  absl::Time end;
  if (!absl::ParseTime(absl::RFC3339_full, from, &start, nullptr) ||
      !absl::ParseTime(absl::RFC3339_full, to, &end, nullptr)) {
    return "an unknown time";
  }
  // This machine's clock may be behind the operator's.
  const int64_t seconds = std::max<int64_t>(0, absl::ToInt64Seconds(end - start));
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  if (hours >= 24) return fmt::format("{}d{}h", hours / 24, hours % 24);
  if (hours > 0) return fmt::format("{}h{}m", hours, minutes % 60);
  if (minutes > 0) return fmt::format("{}m{}s", minutes, seconds % 60);
  return fmt::format("{}s", seconds);
}

std::string Printable(std::string text) {
  std::ranges::replace_if(
      text, [](char byte) { return byte != '\n' && absl::ascii_iscntrl(byte); }, ' ');
  return text;
}

std::string JsonText(const Json& json, bool one_line) {
  return json.dump(one_line ? -1 : 2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace quorate::plugin
