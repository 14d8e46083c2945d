#include "tests/bench/workloads.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>

#include "member/api/kv.pb.h"

namespace quorate::bench {
namespace {

std::string KeyOf(uint64_t number) { return fmt::format("{:08}", number); }

// It follows from the key, so that any reader can check it, and it does not compress.
std::string ValueOf(uint64_t number, size_t size) {
  std::string value(size, '\0');
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = XXH3_64bits_withSeed(&number, sizeof number, at);
    std::memcpy(&value[at], &word, std::min(sizeof word, size - at));
  }
  return value;
}

absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& reply) {
  if (reply.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return absl::DataLossError("a reply is not a " + reply.GetTypeName());
}

class Writes final : public Workload {
 public:
  enum class Order { kAscending, kRandom };

  Writes(const Shape& shape, Order order) : shape_(shape), order_(order) {}

  Call Next() override {
    const uint64_t number = (order_ == Order::kRandom ? random_() : sent_) % shape_.keys;
    ++sent_;
    request_.set_key(KeyOf(number));
    request_.set_value(ValueOf(number, shape_.value_size));
    return {"/etcdserverpb.KV/Put", request_.SerializeAsString(),
            [this, floor = newest_](std::string_view bytes) { return Check(bytes, floor); }};
  }

  absl::Status Finish() const override {
    const int64_t revisions = newest_ - oldest_ + 1;
    if (revisions == sent_) return absl::OkStatus();
    return absl::DataLossError(fmt::format("{} writes made {} revisions", sent_, revisions));
  }

 private:
  // `floor` is the newest revision that was acknowledged when the write was sent.
  absl::Status Check(std::string_view bytes, int64_t floor) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
    const int64_t revision = reply_.header().revision();
    oldest_ = std::min(oldest_, revision);
    newest_ = std::max(newest_, revision);
    if (revision > floor) return absl::OkStatus();
    return absl::DataLossError(
        fmt::format("a write sent after revision {} got revision {}", floor, revision));
  }

  const Shape shape_;
  const Order order_;
  std::mt19937_64 random_;
  int64_t sent_ = 0;
  int64_t oldest_ = std::numeric_limits<int64_t>::max();
  int64_t newest_ = 0;
  etcdserverpb::PutRequest request_;
  etcdserverpb::PutResponse reply_;
};

class Reads final : public Workload {
 public:
  explicit Reads(const Shape& shape) : shape_(shape) {}

  Call Next() override {
    const uint64_t number = random_() % shape_.keys;
    request_.set_key(KeyOf(number));
    return {"/etcdserverpb.KV/Range", request_.SerializeAsString(),
            [this, number](std::string_view bytes) { return Check(bytes, number); }};
  }

 private:
  absl::Status Check(std::string_view bytes, uint64_t number) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
    if (reply_.kvs_size() == 1 && reply_.kvs(0).key() == KeyOf(number) &&
        reply_.kvs(0).value() == ValueOf(number, shape_.value_size)) {
      return absl::OkStatus();
    }
    return absl::DataLossError(fmt::format(
        "key {} does not hold what fill writes; run fill first, with the same keys and value size",
        KeyOf(number)));
  }

  const Shape shape_;
  std::mt19937_64 random_;
  etcdserverpb::RangeRequest request_;
  etcdserverpb::RangeResponse reply_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workload>> NewWorkload(std::string_view name, const Shape& shape) {
  if (name == "fill") return std::make_unique<Writes>(shape, Writes::Order::kAscending);
  if (name == "write") return std::make_unique<Writes>(shape, Writes::Order::kRandom);
  if (name == "read") return std::make_unique<Reads>(shape);
  return absl::InvalidArgumentError(
      fmt::format("there is no workload \"{}\"; choose fill, write or read", name));
}

}  // namespace quorate::bench
