#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "operator/kube/client.h"

namespace quorate::kube {

// One version of an object, at rest in memory. Any thread may read it.
class Stored {
 public:
  // Packed, it takes a fraction of the memory, and each Read makes a copy.
  Stored(Json object, bool packed, std::string group_name = "");

  Object Read() const;

  const Key key;
  const std::string uid;
  const std::string version;
  const std::string group;

 private:
  Object whole_;
  std::vector<uint8_t> packed_;
};

// A cache gives the same pointer for as long as the object has not changed.
using Held = std::shared_ptr<const Stored>;

// Null for null.
Object Read(const Held& held);

}  // namespace quorate::kube
