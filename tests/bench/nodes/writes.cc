#include "tests/bench/nodes/writes.h"

#include "tests/bench/data.h"

namespace quorate::bench {

void AddWrite(const Resource& resource, uint64_t number, const Stored& stored,
              etcdserverpb::TxnRequest& request) {
  etcdserverpb::Compare& compare = *request.add_compare();
  compare.set_key(resource.Key(number));
  compare.set_target(etcdserverpb::Compare::MOD);
  compare.set_mod_revision(stored.mod_revision);
  etcdserverpb::PutRequest& put = *request.add_success()->mutable_request_put();
  put.set_key(compare.key());
  MakeObject(resource.kind, put.key(), stored.version + 1, *put.mutable_value());
}

ObjectFill::ObjectFill(const std::vector<Resource>& resources, uint64_t first, uint64_t end)
    : first_(first) {
  for (const Resource& each : resources) {
    turns_.insert(turns_.end(), each.per_node, orders_.size());
    orders_.emplace_back(each, (end - first) * each.per_node);
  }
  count_ = (end - first) * turns_.size();
}

Call ObjectFill::Next() {
  constexpr uint64_t kRequestBytes = 24'000;
  request_.Clear();
  for (const uint64_t enough = bytes_ + kRequestBytes; bytes_ < enough && !all_sent();) {
    auto& [resource, order] = orders_[turns_[sent_++ % turns_.size()]];
    AddWrite(resource, first_ * resource.per_node + order.Next(), {}, request_);
    const etcdserverpb::PutRequest& put = request_.success().rbegin()->request_put();
    bytes_ += put.key().size() + put.value().size();
  }
  return {"/etcdserverpb.KV/Txn",
          {request_.SerializeAsString()},
          [this, puts = request_.success_size()](std::string_view bytes) {
            QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
            return reply_.succeeded() && reply_.responses_size() == puts
                       ? absl::OkStatus()
                       : absl::DataLossError("an object exists already; see --filled_nodes");
          }};
}

}  // namespace quorate::bench
