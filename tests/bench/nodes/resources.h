// What a Kubernetes cluster stores and writes for each of its nodes: 100 objects and 300 KB.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "tests/bench/nodes/values.h"

namespace quorate::bench {

struct Resource {
  std::string_view name;
  Kind kind;
  uint64_t per_node;
  // For each node and second.
  double writes = 0;

  std::string Prefix() const;
  std::string PrefixEnd() const;
  // Keys sort as their numbers do, so more nodes only add keys at the end.
  std::string Key(uint64_t number) const;
  std::optional<uint64_t> NumberIn(std::string_view key) const;
};

// Those that are written come first.
inline constexpr Resource kResources[] = {
    {"leases", Kind::kLease, 1, 0.1},  {"minions", Kind::kNode, 1, 0.0033},
    {"pods", Kind::kPod, 10, 0.005},   {"configmaps", Kind::kSmall, 11},
    {"deployments", Kind::kSmall, 11}, {"endpointslices", Kind::kSmall, 11},
    {"events", Kind::kSmall, 11},      {"replicasets", Kind::kSmall, 11},
    {"secrets", Kind::kSmall, 11},     {"serviceaccounts", Kind::kSmall, 11},
    {"services", Kind::kSmall, 11}};
inline constexpr std::span<const Resource> kWritten(kResources, 3);
inline constexpr const Resource& kPods = kResources[2];

// With no names, all.
absl::StatusOr<std::vector<Resource>> ResourcesNamed(const std::vector<std::string>& names);

// Goes through the numbers below `count` again and again, in an order that keeps neighbours far
// apart. Objects that were written in the order of their keys would make lists too cheap.
class Scatter {
 public:
  explicit Scatter(uint64_t count);
  uint64_t Next() { return last_ = (last_ + stride_) % count_; }

 private:
  uint64_t count_;
  uint64_t stride_;
  uint64_t last_ = 0;
};

}  // namespace quorate::bench
