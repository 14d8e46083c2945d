#pragma once

#include <map>
#include <string>
#include <string_view>

#include "member/common/base/hash.h"

namespace quorate::access {

// Returns the result of `compute`, which must depend only on `inputs`. Parsing a key or checking a
// password takes longer than the rest of a reconcile pass, so each thread caches the results, for
// each call site.
template <typename Compute>
auto Memoized(std::initializer_list<std::string_view> inputs, const Compute& compute) {
  constexpr size_t kMaxResults = 10'000;
  thread_local std::map<std::string, decltype(compute())> results;
  std::string key;
  for (const std::string_view input : inputs) key = Sha256(key.append(input));
  if (const auto known = results.find(key); known != results.end()) return known->second;
  if (results.size() >= kMaxResults) results.clear();
  return results.emplace(key, compute()).first->second;
}

}  // namespace quorate::access
