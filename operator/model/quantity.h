#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quorate::model {

// The value of a Kubernetes quantity, such as 10Gi, 1.5T or 1e9. Nothing if it is not one.
std::optional<double> ParseQuantity(std::string_view text);

// One spelling for all that mean the same, such as 1Gi for 1024Mi and 500m for 0.5.
std::string Canonical(std::string_view quantity);

// A size in whole bytes. Zero if it is not a quantity.
int64_t Bytes(std::string_view quantity);

}  // namespace quorate::model
