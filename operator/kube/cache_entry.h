#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "operator/kube/client.h"

namespace quorate::kube {

// One version of an object, as a cache stores it. Any thread may read it.
class CacheEntry {
 public:
  // A compressed entry takes a fraction of the memory, but each Read makes a copy.
  CacheEntry(Json object, bool compressed, std::string group_name = "");

  Object Read() const;

  const Key key;
  const std::string uid;
  const std::string version;
  const std::string group;

 private:
  Object uncompressed_;
  std::vector<uint8_t> compressed_;
};

// A cache returns the same pointer for as long as the object has not changed.
using CacheEntryPtr = std::shared_ptr<const CacheEntry>;

// Null if `entry` is null.
Object Read(const CacheEntryPtr& entry);

}  // namespace quorate::kube
