#include "member/common/base/saved_text.h"

#include <absl/strings/str_split.h>

namespace quorate {

absl::Status CheckPem(std::string_view name, std::string_view saved) {
  using namespace std::string_view_literals;
  if (saved.find("-\0-\0-\0-\0-"sv) != saved.npos) {
    return absl::InvalidArgumentError(fmt::format("{} has text in UTF-16; save it as UTF-8", name));
  }
  int number = 0;
  // OpenSSL takes a byte order mark only on the line where it begins to look for a block.
  bool takes_mark = true;
  for (const absl::string_view raw : absl::StrSplit(AbslView(saved), '\n')) {
    ++number;
    const std::string_view line = takes_mark ? AsTyped(StdView(raw)) : StdView(raw);
    const size_t begin = line.find("-----BEGIN ");
    const bool commented_out = line.find('#') < begin;
    if (begin != 0 && begin != line.npos && !commented_out) {
      return absl::InvalidArgumentError(
          fmt::format("line {} of {} has something before -----BEGIN, such as spaces or a byte "
                      "order mark; start the line with -----BEGIN",
                      number, name));
    }
    takes_mark = line.starts_with("-----END ");
  }
  return absl::OkStatus();
}

}  // namespace quorate
