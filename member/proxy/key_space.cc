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

void KeySpace::AddPrefixToKey(std::string& key) const {
  if (!key.empty()) key.insert(0, prefix_);
}

void KeySpace::AddPrefixToRange(std::string& key, std::string& range_end) const {
  AddPrefixToKey(key);
  if (range_end == kNoEnd) {
    range_end = end_;
  } else {
    AddPrefixToKey(range_end);
  }
}

void KeySpace::StripPrefixFromKey(std::string& key) const { key.erase(0, prefix_.size()); }

void KeySpace::AddPrefix(google::protobuf::Message& request) const {
  if (prefix_.empty()) return;
  IfOneOf<pb::RangeRequest, pb::DeleteRangeRequest, pb::Compare>(request, [&](auto& each) {
    AddPrefixToRange(*each.mutable_key(), *each.mutable_range_end());
  });
  IfOneOf<pb::PutRequest, v3lockpb::UnlockRequest>(
      request, [&](auto& each) { AddPrefixToKey(*each.mutable_key()); });
  IfOneOf<pb::TxnRequest>(request, [&](auto& txn) { AddPrefixToTxn(txn); });
  IfOneOf<v3lockpb::LockRequest, v3electionpb::CampaignRequest, v3electionpb::LeaderRequest>(
      request, [&](auto& each) { each.mutable_name()->insert(0, prefix_); });
  IfOneOf<v3electionpb::ProclaimRequest, v3electionpb::ResignRequest>(request, [&](auto& each) {
    if (!each.has_leader()) return;
    each.mutable_leader()->mutable_name()->insert(0, prefix_);
    AddPrefixToKey(*each.mutable_leader()->mutable_key());
  });
}

void KeySpace::AddPrefixToTxn(pb::TxnRequest& txn) const {
  for (pb::Compare& compare : *txn.mutable_compare()) AddPrefix(compare);
  for (auto* branch : {txn.mutable_success(), txn.mutable_failure()}) {
    for (pb::RequestOp& op : *branch) {
      if (op.has_request_range()) AddPrefix(*op.mutable_request_range());
      if (op.has_request_put()) AddPrefix(*op.mutable_request_put());
      if (op.has_request_delete_range()) AddPrefix(*op.mutable_request_delete_range());
      if (op.has_request_txn()) AddPrefixToTxn(*op.mutable_request_txn());
    }
  }
}

void KeySpace::StripPrefix(google::protobuf::Message& response) const {
  if (prefix_.empty()) return;
  const auto strip = [&](auto& holder) { StripPrefixFromKey(*holder.mutable_key()); };
  IfOneOf<pb::RangeResponse>(
      response, [&](auto& range) { std::ranges::for_each(*range.mutable_kvs(), strip); });
  IfOneOf<pb::RangeStreamResponse>(
      response, [&](auto& chunk) { StripPrefix(*chunk.mutable_range_response()); });
  IfOneOf<pb::PutResponse>(response, [&](auto& put) {
    if (put.has_prev_kv()) strip(*put.mutable_prev_kv());
  });
  IfOneOf<pb::DeleteRangeResponse>(
      response, [&](auto& deleted) { std::ranges::for_each(*deleted.mutable_prev_kvs(), strip); });
  IfOneOf<pb::TxnResponse>(response, [&](auto& txn) { StripPrefixFromTxn(txn); });
  IfOneOf<pb::LeaseTimeToLiveResponse>(response, [&](auto& lease) {
    google::protobuf::RepeatedPtrField<std::string> all;
    all.Swap(lease.mutable_keys());
    for (const std::string& key : all) {
      if (key.starts_with(prefix_)) lease.add_keys(key.substr(prefix_.size()));
    }
  });
  IfOneOf<v3lockpb::LockResponse>(response, strip);
  IfOneOf<v3electionpb::CampaignResponse>(response, [&](auto& campaign) {
    StripPrefixFromKey(*campaign.mutable_leader()->mutable_name());
    strip(*campaign.mutable_leader());
  });
  IfOneOf<v3electionpb::LeaderResponse>(response, [&](auto& leader) {
    if (leader.has_kv()) strip(*leader.mutable_kv());
  });
}

void KeySpace::StripPrefixFromTxn(pb::TxnResponse& txn) const {
  for (pb::ResponseOp& op : *txn.mutable_responses()) {
    if (op.has_response_range()) StripPrefix(*op.mutable_response_range());
    if (op.has_response_put()) StripPrefix(*op.mutable_response_put());
    if (op.has_response_delete_range()) StripPrefix(*op.mutable_response_delete_range());
    if (op.has_response_txn()) StripPrefixFromTxn(*op.mutable_response_txn());
  }
}

}  // namespace quorate::proxy
