#pragma once

#include <map>
#include <string>
#include <string_view>

#include "member/common/base/hash.h"

namespace quorate::access {

// What `compute` gives, which must follow from `inputs` alone. Parsing a key or checking a password
// takes longer than all the rest of a pass, so each thread remembers the results, by call site.
template <typename Compute>
auto Remembered(std::initializer_list<std::string_view> inputs, const Compute& compute) {
  constexpr size_t kMostResults = 10'000;
  thread_local std::map<std::string, decltype(compute())> results;
  std::string key;
  for (const std::string_view input : inputs) key = Sha256(key.append(input));
  if (const auto known = results.find(key); known != results.end()) return known->second;
  if (results.size() >= kMostResults) results.clear();
  return results.emplace(key, compute()).first->second;
}

}  // namespace quorate::access
