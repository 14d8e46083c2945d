#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace quorate::audit {

// Keys and names are cut here, so that a refused request cannot fill the log.
inline constexpr size_t kMaxTextBytes = 1024;

// The fields of a request or a command that say what it is about, as a JSON object. Only fields on
// a list are shown, so a new field never leaks a value or a secret.
std::string DetailsOf(const google::protobuf::Message& request);

// Appends `,"NAME":"BYTES"`. Bytes that are not UTF-8 also get a field NAMEBase64.
void AppendText(std::string_view name, std::string_view bytes, std::string& line);

}  // namespace quorate::audit
