// For .cc files only, because nlohmann/json.hpp is slow to compile.
#pragma once

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "member/common/base/utf8.h"

namespace quorate::reports {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 do not survive as a JSON string, so they also get FIELDBase64.
inline void SetBytes(Json& object, const std::string& field, const std::string& bytes) {
  object[field] = bytes;
  if (!IsUtf8(bytes)) object[field + "Base64"] = absl::Base64Escape(bytes);
}

inline std::string JsonText(const Json& json, bool one_line = false) {
  return json.dump(one_line ? -1 : 2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace quorate::reports
