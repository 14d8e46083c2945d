#pragma once

#include <optional>
#include <string_view>

namespace quorate::model {

// The value of a Kubernetes quantity, such as 10Gi, 1.5T or 1e9. Nothing if it is not one.
std::optional<double> ParseQuantity(std::string_view text);

}  // namespace quorate::model
