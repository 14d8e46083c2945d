#include "tests/bench/nodes/resources.h"

#include <fmt/compile.h>

#include <algorithm>
#include <charconv>
#include <numbers>
#include <numeric>

namespace quorate::bench {

std::string Resource::Prefix() const { return fmt::format("/registry/{}/", name); }

std::string Resource::PrefixEnd() const { return fmt::format("/registry/{}0", name); }

std::string Resource::Key(uint64_t number) const {
  constexpr uint64_t kPerNamespace = 100;
  const uint64_t suffix = (number + 1) * 0x9e3779b97f4a7c15 >> 24;
  return fmt::format(FMT_COMPILE("/registry/{}/team-{:06}/app_{:08}-{:010x}"), name,
                     number / kPerNamespace, number, suffix);
}

std::optional<uint64_t> Resource::NumberIn(std::string_view key) const {
  const std::string_view digits = key.substr(key.find('_') + 1);
  uint64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return key == Key(number) ? std::optional(number) : std::nullopt;
}

absl::StatusOr<std::vector<Resource>> ResourcesNamed(const std::vector<std::string>& names) {
  if (names.empty()) return std::vector(std::begin(kResources), std::end(kResources));
  std::vector<Resource> named;
  for (const std::string_view name : names) {
    const Resource* found = std::ranges::find(kResources, name, &Resource::name);
    if (found == std::end(kResources)) {
      return absl::InvalidArgumentError(fmt::format("there is no resource \"{}\"", name));
    }
    named.push_back(*found);
  }
  return named;
}

Scatter::Scatter(uint64_t count)
    : count_(count),
      stride_(static_cast<uint64_t>(static_cast<double>(count) / std::numbers::phi)) {
  while (std::gcd(stride_, count_) != 1) ++stride_;
}

}  // namespace quorate::bench
