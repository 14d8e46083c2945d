#include "operator/model/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

namespace quorate::model {

std::optional<double> ParseQuantity(std::string_view text) {
  constexpr std::pair<std::string_view, double> kSuffixes[] = {
      {"n", 1e-9},    {"u", 1e-6},    {"m", 1e-3},    {"", 1},       {"k", 1e3},     {"M", 1e6},
      {"G", 1e9},     {"T", 1e12},    {"P", 1e15},    {"E", 1e18},   {"Ki", 0x1p10}, {"Mi", 0x1p20},
      {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}};
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  for (const auto& [suffix, factor] : kSuffixes) {
    if (std::string_view(end, text.end()) != suffix) continue;
    // from_chars also reads "nan" and "inf".
    if (std::isfinite(number * factor)) return number * factor;
  }
  return std::nullopt;
}

std::string Canonical(std::string_view quantity) {
  const std::optional<double> value = ParseQuantity(quantity);
  if (!value) return std::string(quantity);
  const double thousandths = std::round(*value * 1000);
  if (std::fmod(thousandths, 1000) != 0) return fmt::format("{:.0f}m", thousandths);
  double number = thousandths / 1000;
  const char* suffix = "";
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti"}) {
    if (number == 0 || std::fmod(number, 1024) != 0) break;
    number /= 1024;
    suffix = larger;
  }
  return fmt::format("{:.0f}{}", number, suffix);
}

int64_t Bytes(std::string_view quantity) {
  return std::llround(std::min(ParseQuantity(quantity).value_or(0), 0x1p62));
}

}  // namespace quorate::model
