#include "member/cli/config/log_rotation.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "member/common/base/quote.h"

namespace quorate::cli {
namespace {

// In megabytes, days or files: more than any disk holds, and too little to overflow.
constexpr int64_t kLargestRotationValue = 1'000'000'000;

absl::Status SetRotationKey(const std::string& key, const nlohmann::json& value,
                            LogRotation& rotation) {
  if (key == "localtime" || key == "compress") {
    if (!value.is_boolean()) return absl::InvalidArgumentError(key + " must be true or false");
    (key == "compress" ? rotation.compress : rotation.local_time) = value.get<bool>();
  } else if (key == "maxsize" || key == "maxage" || key == "maxbackups") {
    if (!value.is_number_integer()) {
      return absl::InvalidArgumentError(key + " must be a whole number, without quotes");
    }
    const int64_t count = std::clamp<int64_t>(value.get<int64_t>(), 0, kLargestRotationValue);
    if (key == "maxsize" && count > 0) rotation.max_bytes = count << 20;
    if (key == "maxage") rotation.max_age = std::chrono::days(count);
    if (key == "maxbackups") rotation.max_backups = count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LogRotation> ParseLogRotation(std::string_view json) {
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    return absl::InvalidArgumentError(
        fmt::format(R"({} must be a JSON object, such as {{"maxsize": 100}})", Quoted(json)));
  }
  LogRotation rotation;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null()) continue;
    QUORATE_RETURN_IF_ERROR(SetRotationKey(absl::AsciiStrToLower(key), value, rotation));
  }
  return rotation;
}

}  // namespace quorate::cli
