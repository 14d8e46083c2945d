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
  for (const Resource& each : resources) orders_.emplace_back(each, (end - first) * each.per_node);
}

Call ObjectFill::Next() {
  request_.Clear();
  for (auto& [resource, order] : orders_) {
    for (uint64_t i = 0; i < resource.per_node; ++i) {
      AddWrite(resource, first_ * resource.per_node + order.Next(), {}, request_);
    }
  }
  for (const etcdserverpb::RequestOp& each : request_.success()) {
    bytes_ += each.request_put().key().size() + each.request_put().value().size();
  }
  return {"/etcdserverpb.KV/Txn", {request_.SerializeAsString()}, [this](std::string_view bytes) {
            QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
            return reply_.succeeded() && reply_.responses_size() == request_.success_size()
                       ? absl::OkStatus()
                       : absl::DataLossError("an object exists already; see --filled_nodes");
          }};
}

}  // namespace quorate::bench
