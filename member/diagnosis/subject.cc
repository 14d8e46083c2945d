#include "member/diagnosis/subject.h"

#include <fmt/format.h>

#include "member/common/api/election.pb.h"
#include "member/common/api/kv.pb.h"
#include "member/common/api/lock.pb.h"
#include "member/common/api/watch.pb.h"

namespace quorate::diagnosis {
namespace {

namespace pb = etcdserverpb;

Keys KeysOf(const auto& request) { return {request.key(), request.range_end()}; }
Keys KeysOf(const pb::PutRequest& put) { return {put.key(), "", put.value().size() + 1}; }

Keys KeysOf(const pb::TxnRequest& txn) {
  Keys chosen;
  const auto consider = [&](const Keys& keys) {
    if (chosen.key.empty() || keys.weight > chosen.weight) chosen = keys;
  };
  for (const auto* branch : {&txn.success(), &txn.failure()}) {
    for (const pb::RequestOp& op : *branch) {
      if (op.has_request_put()) consider(KeysOf(op.request_put()));
      if (op.has_request_range()) consider(KeysOf(op.request_range()));
      if (op.has_request_delete_range()) consider(KeysOf(op.request_delete_range()));
      if (op.has_request_txn()) consider(KeysOf(op.request_txn()));
    }
  }
  if (!txn.compare().empty()) consider(KeysOf(txn.compare(0)));
  return chosen;
}

template <typename Request>
const Request* As(const rpc::Router::Method& method, const google::protobuf::Message& request) {
  const bool is = method.request == &Request::default_instance();
  return is ? static_cast<const Request*>(&request) : nullptr;
}

bool LooksLikeAnAddress(std::string_view text) {
  constexpr size_t kLongestAddress = 45;
  return !text.empty() && text.size() <= kLongestAddress &&
         text.find_first_not_of("0123456789abcdef.:") == std::string_view::npos;
}

}  // namespace

Keys KeysOfCall(const rpc::Router::Method& method, const google::protobuf::Message& request) {
  if (const auto* range = As<pb::RangeRequest>(method, request)) return KeysOf(*range);
  if (const auto* put = As<pb::PutRequest>(method, request)) return KeysOf(*put);
  if (const auto* txn = As<pb::TxnRequest>(method, request)) return KeysOf(*txn);
  if (const auto* erase = As<pb::DeleteRangeRequest>(method, request)) return KeysOf(*erase);
  if (const auto* watch = As<pb::WatchRequest>(method, request)) {
    return KeysOf(watch->create_request());
  }
  if (const auto* lock = As<v3lockpb::LockRequest>(method, request)) return {lock->name()};
  if (const auto* campaign = As<v3electionpb::CampaignRequest>(method, request)) {
    return {campaign->name()};
  }
  return {};
}

void Subject::SetKeys(const rpc::Router::Method& method, const google::protobuf::Message& request) {
  const Keys keys = KeysOfCall(method, request);
  key.Set(keys.key);
  range_end.Set(keys.range_end);
}

admin::v1::TopResponse::Subject Subject::Encode() const {
  admin::v1::TopResponse::Subject encoded;
  encoded.set_user(std::string(user.view()));
  encoded.set_client(std::string(client.view()));
  encoded.set_key(std::string(key.view()));
  encoded.set_range_end(std::string(range_end.view()));
  return encoded;
}

ShortText ClientName(const rpc::CallContext& context) {
  if (!LooksLikeAnAddress(context.forwarded_for)) return ShortText(context.address);
  return ShortText(fmt::format("{} via {}", context.forwarded_for, context.address));
}

}  // namespace quorate::diagnosis
