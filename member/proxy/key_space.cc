#include "member/proxy/key_space.h"

#include <algorithm>

#include "member/common/api/election.pb.h"
#include "member/common/api/lease.pb.h"
#include "member/common/api/lock.pb.h"

namespace quorate::proxy {
namespace {

namespace pb = etcdserverpb;

constexpr std::string_view kNoEnd{"\0", 1};

// Calls `use` if `message` is one of `Types`.
template <typename... Types>
void IfOneOf(google::protobuf::Message& message, const auto& use) {
  ((message.GetDescriptor() == Types::descriptor() ? use(static_cast<Types&>(message)) : void()),
   ...);
}

}  // namespace

KeySpace::KeySpace(std::string prefix) : prefix_(std::move(prefix)), end_(prefix_) {
  while (end_.ends_with('\xff')) end_.pop_back();
  if (end_.empty()) {
    end_ = kNoEnd;
  } else {
    ++end_.back();
  }
}

void KeySpace::EnterKey(std::string& key) const {
  if (!key.empty()) key.insert(0, prefix_);
}

void KeySpace::EnterRange(std::string& key, std::string& range_end) const {
  EnterKey(key);
  if (range_end == kNoEnd) {
    range_end = end_;
  } else {
    EnterKey(range_end);
  }
}

void KeySpace::LeaveKey(std::string& key) const { key.erase(0, prefix_.size()); }

void KeySpace::Enter(google::protobuf::Message& request) const {
  if (prefix_.empty()) return;
  IfOneOf<pb::RangeRequest, pb::DeleteRangeRequest, pb::Compare>(
      request, [&](auto& each) { EnterRange(*each.mutable_key(), *each.mutable_range_end()); });
  IfOneOf<pb::PutRequest, v3lockpb::UnlockRequest>(
      request, [&](auto& each) { EnterKey(*each.mutable_key()); });
  IfOneOf<pb::TxnRequest>(request, [&](auto& txn) { EnterTxn(txn); });
  IfOneOf<v3lockpb::LockRequest, v3electionpb::CampaignRequest, v3electionpb::LeaderRequest>(
      request, [&](auto& each) { each.mutable_name()->insert(0, prefix_); });
  IfOneOf<v3electionpb::ProclaimRequest, v3electionpb::ResignRequest>(request, [&](auto& each) {
    if (!each.has_leader()) return;
    each.mutable_leader()->mutable_name()->insert(0, prefix_);
    EnterKey(*each.mutable_leader()->mutable_key());
  });
}

void KeySpace::EnterTxn(pb::TxnRequest& txn) const {
  for (pb::Compare& compare : *txn.mutable_compare()) Enter(compare);
  for (auto* branch : {txn.mutable_success(), txn.mutable_failure()}) {
    for (pb::RequestOp& op : *branch) {
      if (op.has_request_range()) Enter(*op.mutable_request_range());
      if (op.has_request_put()) Enter(*op.mutable_request_put());
      if (op.has_request_delete_range()) Enter(*op.mutable_request_delete_range());
      if (op.has_request_txn()) EnterTxn(*op.mutable_request_txn());
    }
  }
}

void KeySpace::Leave(google::protobuf::Message& response) const {
  if (prefix_.empty()) return;
  const auto leave = [&](auto& holder) { LeaveKey(*holder.mutable_key()); };
  IfOneOf<pb::RangeResponse>(
      response, [&](auto& range) { std::ranges::for_each(*range.mutable_kvs(), leave); });
  IfOneOf<pb::PutResponse>(response, [&](auto& put) {
    if (put.has_prev_kv()) leave(*put.mutable_prev_kv());
  });
  IfOneOf<pb::DeleteRangeResponse>(
      response, [&](auto& deleted) { std::ranges::for_each(*deleted.mutable_prev_kvs(), leave); });
  IfOneOf<pb::TxnResponse>(response, [&](auto& txn) { LeaveTxn(txn); });
  IfOneOf<pb::LeaseTimeToLiveResponse>(response, [&](auto& lease) {
    google::protobuf::RepeatedPtrField<std::string> all;
    all.Swap(lease.mutable_keys());
    for (const std::string& key : all) {
      if (key.starts_with(prefix_)) lease.add_keys(key.substr(prefix_.size()));
    }
  });
  IfOneOf<v3lockpb::LockResponse>(response, leave);
  IfOneOf<v3electionpb::CampaignResponse>(response, [&](auto& campaign) {
    LeaveKey(*campaign.mutable_leader()->mutable_name());
    leave(*campaign.mutable_leader());
  });
  IfOneOf<v3electionpb::LeaderResponse>(response, [&](auto& leader) {
    if (leader.has_kv()) leave(*leader.mutable_kv());
  });
}

void KeySpace::LeaveTxn(pb::TxnResponse& txn) const {
  for (pb::ResponseOp& op : *txn.mutable_responses()) {
    if (op.has_response_range()) Leave(*op.mutable_response_range());
    if (op.has_response_put()) Leave(*op.mutable_response_put());
    if (op.has_response_delete_range()) Leave(*op.mutable_response_delete_range());
    if (op.has_response_txn()) LeaveTxn(*op.mutable_response_txn());
  }
}

}  // namespace quorate::proxy
