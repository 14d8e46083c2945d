#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "member/common/api/kv.pb.h"

namespace quorate::proxy {

// Implements --namespace: clients see only the keys under a prefix, with the prefix removed.
class KeySpace {
 public:
  // With an empty prefix, it changes nothing.
  explicit KeySpace(std::string prefix);

  // Each takes a message of any of etcd's methods but Watch.
  void AddPrefix(google::protobuf::Message& request) const;
  void StripPrefix(google::protobuf::Message& response) const;

  // An empty key stays empty, so that the cluster refuses it.
  void AddPrefixToRange(std::string& key, std::string& range_end) const;
  void StripPrefixFromKey(std::string& key) const;

 private:
  void AddPrefixToKey(std::string& key) const;
  void AddPrefixToTxn(etcdserverpb::TxnRequest& txn) const;
  void StripPrefixFromTxn(etcdserverpb::TxnResponse& txn) const;

  const std::string prefix_;
  // The `range_end` that covers all keys under the prefix.
  std::string end_;
};

}  // namespace quorate::proxy
