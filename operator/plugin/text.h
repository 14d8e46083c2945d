// Reads Kubernetes objects, and formats their values as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "member/common/reports/table.h"
#include "operator/resources/fields.h"

namespace quorate::plugin {

using kube::Json;
using kube::TextAt;
using reports::FormatBytes;
using reports::Row;
using reports::Table;
using resources::At;

// The text or number at `pointer`, or the items of a list with commas between them.
std::string FormatField(const Json& object, const char* pointer);

// From one time in RFC 3339 to another, in its two largest units, such as "3h12m".
std::string Elapsed(const std::string& from, const std::string& to);

// Replaces each control character except newline with a space, so that a message cannot send escape
// sequences to the terminal.
std::string Printable(std::string text);

// Ends with a newline. Bytes that are not UTF-8 are replaced.
std::string JsonText(const Json& json, bool one_line = false);

}  // namespace quorate::plugin
