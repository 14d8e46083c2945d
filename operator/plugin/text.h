// Reading Kubernetes objects, and wording what is in them for a person.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "operator/resources/fields.h"

namespace quorate::plugin {

using kube::Json;
using kube::TextAt;
using resources::At;

using Row = std::vector<std::string>;

// Columns two spaces apart. A row's last cell may be of any length without widening its column.
std::string Table(const std::vector<Row>& rows);

// The text or number at `pointer`, or the items of a list with commas between them.
std::string Shown(const Json& object, const char* pointer);

// Such as "1.5 MiB".
std::string Bytes(uint64_t count);

// From one time in RFC 3339 to another, in its two largest units, such as "3h12m".
std::string Elapsed(const std::string& from, const std::string& to);

// With a space for each control character but the line end, so that a message cannot drive the
// terminal.
std::string Printable(std::string text);

// With a line end. Bytes that are not UTF-8 are replaced.
std::string JsonText(const Json& json, bool one_line = false);

}  // namespace quorate::plugin
