#include "tests/bench/kubernetes.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <random>
#include <span>

#include "member/common/api/kv.pb.h"
#include "tests/bench/data.h"
#include "tests/bench/watchers.h"

namespace quorate::bench {
namespace {

constexpr uint64_t kPageSize = 500;
constexpr uint64_t kRequestsPerPage = 100;

class KubernetesWorkload final : public Workload {
 public:
  explicit KubernetesWorkload(const Shape& shape)
      : namespaces_(shape.watchers),
        watchers_(shape.watchers, std::bind_front(&KubernetesWorkload::CheckEvent, this)) {
    for (uint64_t i = 0; i < shape.keys; ++i) {
      objects_.push_back({Namespace(i * namespaces_ / shape.keys) + "/pod-" + KeyOf(i),
                          ValueOf(i, shape.value_size)});
    }
  }

  void Prepare(const Channels& channels) override {
    watchers_.Create(channels, [](uint64_t watcher, etcdserverpb::WatchCreateRequest& request) {
      request.set_key(Namespace(watcher) + "/");
      request.set_range_end(Namespace(watcher) + "0");
      request.set_prev_kv(true);
    });
  }

  bool Waiting() const override { return watchers_.Waiting(); }

  Call Next() override {
    const uint64_t number = sent_++;
    if (number < objects_.size()) return Update(objects_[number]);
    if (created_ == objects_.size() && number % kRequestsPerPage == 0) return NextPage();
    for (;;) {
      Object& object = objects_[random_() % objects_.size()];
      if (!object.being_written) return Update(object);
    }
  }

 private:
  struct Object {
    std::string key;
    std::string value;
    bool being_written = false;
    int64_t acknowledged = 0;
    int64_t watched = 0;
  };

  static std::string Namespace(uint64_t number) { return "/registry/pods/team-" + KeyOf(number); }

  Call Update(Object& object) {
    object.being_written = true;
    watchers_.Expect(1);
    etcdserverpb::TxnRequest request;
    etcdserverpb::Compare& compare = *request.add_compare();
    compare.set_key(object.key);
    compare.set_target(etcdserverpb::Compare::MOD);
    compare.set_mod_revision(object.acknowledged);
    etcdserverpb::PutRequest& put = *request.add_success()->mutable_request_put();
    put.set_key(object.key);
    put.set_value(object.value);
    request.add_failure()->mutable_request_range()->set_key(object.key);
    return {"/etcdserverpb.KV/Txn",
            {request.SerializeAsString()},
            [this, &object](std::string_view bytes) { return CheckUpdate(bytes, object); }};
  }

  absl::Status CheckUpdate(std::string_view bytes, Object& object) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, txn_));
    if (!txn_.succeeded()) {
      return absl::DataLossError(fmt::format("{} is not at revision {}; begin with an empty store",
                                             object.key, object.acknowledged));
    }
    if (object.acknowledged == 0) ++created_;
    object.acknowledged = txn_.header().revision();
    object.being_written = false;
    newest_ = std::max(newest_, object.acknowledged);
    return absl::OkStatus();
  }

  // All pages of a list are read at one revision.
  Call NextPage() {
    if (listed_ == 0) list_revision_ = newest_;
    const uint64_t first = listed_;
    listed_ = first + kPageSize < objects_.size() ? first + kPageSize : 0;
    etcdserverpb::RangeRequest request;
    request.set_key(objects_[first].key);
    request.set_range_end("/registry/pods0");
    request.set_limit(kPageSize);
    request.set_revision(list_revision_);
    return {"/etcdserverpb.KV/Range",
            {request.SerializeAsString()},
            [this, first, revision = list_revision_](std::string_view bytes) {
              return CheckPage(bytes, first, revision);
            }};
  }

  absl::Status CheckPage(std::string_view bytes, uint64_t first, int64_t revision) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, page_));
    const auto rest = std::span(objects_).subspan(first);
    const auto is = [revision](const mvccpb::KeyValue& got, const Object& object) {
      return got.key() == object.key && got.value() == object.value &&
             got.mod_revision() <= revision;
    };
    if (page_.count() == std::ssize(rest) &&
        std::ranges::equal(page_.kvs(), rest.first(std::min(kPageSize, rest.size())), is)) {
      return absl::OkStatus();
    }
    return absl::DataLossError(
        fmt::format("the page from {} at revision {} is wrong", rest.front().key, revision));
  }

  // The previous value shows every gap, repeat and change of order.
  absl::Status CheckEvent(uint64_t watcher, const mvccpb::Event& event) {
    const std::string_view key = event.kv().key();
    uint64_t number = 0;
    if (absl::SimpleAtoi(std::string(key.substr(key.rfind('-') + 1)), &number) &&
        number < objects_.size() && number * namespaces_ / objects_.size() == watcher) {
      Object& object = objects_[number];
      const int64_t last = std::exchange(object.watched, event.kv().mod_revision());
      if (event.prev_kv().mod_revision() == last && event.kv().value() == object.value) {
        return absl::OkStatus();
      }
    }
    return absl::DataLossError(fmt::format("watcher {} got a wrong event for {} at revision {}",
                                           watcher, key, event.kv().mod_revision()));
  }

  const uint64_t namespaces_;
  Watchers watchers_;
  std::vector<Object> objects_;
  std::mt19937_64 random_;
  uint64_t sent_ = 0;
  uint64_t created_ = 0;
  int64_t newest_ = 0;
  uint64_t listed_ = 0;
  int64_t list_revision_ = 0;
  etcdserverpb::TxnResponse txn_;
  etcdserverpb::RangeResponse page_;
};

}  // namespace

std::unique_ptr<Workload> NewKubernetesWorkload(const Shape& shape) {
  return std::make_unique<KubernetesWorkload>(shape);
}

}  // namespace quorate::bench
