#include "operator/resources/secret_text.h"

#include <fmt/format.h>

#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"

namespace quorate::resources {

absl::StatusOr<std::string> TypedValue(std::string_view secret, std::string_view key,
                                       std::string_view saved) {
  const std::string name = fmt::format("the key {} of Secret {}", key, secret);
  std::string value(StripBomAndNewlines(saved));
  if (!IsUtf8(value)) {
    return absl::InvalidArgumentError(name + " is not text in UTF-8; save it as that");
  }
  if (key.ends_with(".crt") || key.ends_with(".key"))
    QUORATE_RETURN_IF_ERROR(CheckPem(name, value));
  return value;
}

}  // namespace quorate::resources
