#include "member/common/base/text_file.h"

#include <absl/strings/str_split.h>

namespace quorate {

absl::Status CheckPem(std::string_view name, std::string_view text) {
  using namespace std::string_view_literals;
  constexpr std::string_view kBegin = "-----BEGIN ";
  if (text.find("-\0-\0-\0-\0-"sv) != text.npos) {
    return absl::InvalidArgumentError(fmt::format("{} has text in UTF-16; save it as UTF-8", name));
  }
  int number = 0;
  // OpenSSL accepts a byte order mark only on the line where it begins to look for a block.
  bool accepts_bom = true;
  for (const absl::string_view raw : absl::StrSplit(AbslView(text), '\n')) {
    ++number;
    const std::string_view line = accepts_bom ? StripBomAndNewlines(StdView(raw)) : StdView(raw);
    const size_t begin = line.find(kBegin);
    const bool commented_out = line.find('#') < begin;
    if (begin != 0 && begin != line.npos && !commented_out) {
      return absl::InvalidArgumentError(
          fmt::format("line {} of {} has something before -----BEGIN, such as spaces or a byte "
                      "order mark; start the line with -----BEGIN",
                      number, name));
    }
    accepts_bom = line.starts_with("-----END ");
  }
  const std::string_view last = text.substr(text.rfind('\n') + 1);
  if (!last.empty() && (kBegin.starts_with(last) || last.starts_with(kBegin)) &&
      text.find("-----END ") != text.npos) {
    return absl::InvalidArgumentError(fmt::format("{} is cut off in line {}", name, number));
  }
  return absl::OkStatus();
}

}  // namespace quorate
