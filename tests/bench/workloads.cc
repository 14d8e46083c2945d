#include "tests/bench/workloads.h"

#include <algorithm>
#include <limits>
#include <random>

#include "member/common/api/kv.pb.h"
#include "tests/bench/data.h"
#include "tests/bench/watchers.h"

namespace quorate::bench {
namespace {

class Writes final : public Workload {
 public:
  enum class Order { kAscending, kRandom };

  Writes(const Shape& shape, Order order) : shape_(shape), order_(order) {}

  Call Next() override {
    const uint64_t number = (order_ == Order::kRandom ? random_() : sent_) % shape_.keys;
    ++sent_;
    request_.set_key(KeyOf(number));
    request_.set_value(ValueOf(number, shape_.value_size));
    return {"/etcdserverpb.KV/Put",
            {request_.SerializeAsString()},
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
    return {"/etcdserverpb.KV/Range",
            {request_.SerializeAsString()},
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

class BulkFill final : public Workload {
 public:
  explicit BulkFill(const Shape& shape) : shape_(shape) {}

  Call Next() override {
    etcdserverpb::TxnRequest request;
    for (int i = 0; i < kPutsPerTxn; ++i) {
      const uint64_t number = written_++ % shape_.keys;
      etcdserverpb::PutRequest& put = *request.add_success()->mutable_request_put();
      put.set_key(KeyOf(number));
      put.set_value(ValueOf(number, shape_.value_size));
    }
    return {"/etcdserverpb.KV/Txn", {request.SerializeAsString()}, [this](std::string_view bytes) {
              QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
              return reply_.responses_size() == kPutsPerTxn
                         ? absl::OkStatus()
                         : absl::DataLossError("a Txn did not answer each of its puts");
            }};
  }

 private:
  static constexpr int kPutsPerTxn = 100;

  const Shape shape_;
  uint64_t written_ = 0;
  etcdserverpb::TxnResponse reply_;
};

class WatchedWrites final : public Workload {
 public:
  explicit WatchedWrites(const Shape& shape)
      : shape_(shape),
        writes_(shape, Writes::Order::kAscending),
        watchers_(shape.watchers, std::bind_front(&WatchedWrites::Check, this)),
        last_seen_(shape.watchers) {
    for (uint64_t key = 0; key < shape.keys; ++key)
      values_.push_back(ValueOf(key, shape.value_size));
  }

  void Prepare(const Channels& channels) override {
    watchers_.Create(channels, [&](uint64_t watcher, etcdserverpb::WatchCreateRequest& request) {
      request.set_key(KeyOf(watcher % shape_.keys));
    });
  }

  bool Waiting() const override { return watchers_.Waiting(); }

  Call Next() override {
    const uint64_t key = sent_++ % shape_.keys;
    watchers_.Expect(shape_.watchers / shape_.keys + (key < shape_.watchers % shape_.keys ? 1 : 0));
    return writes_.Next();
  }

  absl::Status Finish() const override { return writes_.Finish(); }

 private:
  // A key's version counts its writes, so it shows every gap, repeat and change of order.
  absl::Status Check(uint64_t watcher, const mvccpb::Event& event) {
    const int64_t last = std::exchange(last_seen_[watcher], event.kv().version());
    if ((last == 0 || event.kv().version() == last + 1) &&
        event.kv().value() == values_[watcher % shape_.keys]) {
      return absl::OkStatus();
    }
    return absl::DataLossError(fmt::format("after version {}, a watcher of {} got version {} of {}",
                                           last, KeyOf(watcher % shape_.keys), event.kv().version(),
                                           event.kv().key()));
  }

  const Shape shape_;
  Writes writes_;
  Watchers watchers_;
  std::vector<std::string> values_;
  std::vector<int64_t> last_seen_;
  uint64_t sent_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workload>> NewWorkload(std::string_view name, const Shape& shape) {
  if (name == "fill") return std::make_unique<Writes>(shape, Writes::Order::kAscending);
  if (name == "bulk-fill") return std::make_unique<BulkFill>(shape);
  if (name == "write") return std::make_unique<Writes>(shape, Writes::Order::kRandom);
  if (name == "read") return std::make_unique<Reads>(shape);
  if (name == "watch") return std::make_unique<WatchedWrites>(shape);
  return absl::InvalidArgumentError(fmt::format("there is no workload \"{}\"; see --help", name));
}

}  // namespace quorate::bench
