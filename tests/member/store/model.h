#pragma once

#include <map>
#include <string>
#include <vector>

#include "member/common/api/command.pb.h"
#include "member/common/api/event.pb.h"
#include "member/common/base/status.h"

namespace quorate::store {

// etcd's rules for keys and leases, written the obvious way and with none of the store's code. It
// has no index, and forgets nothing. Requests must be valid.
class Model {
 public:
  // `index` is that of the command's entry. Every entry is of term 1.
  absl::StatusOr<api::Result> Apply(const api::Command& command, uint64_t index);
  absl::StatusOr<etcdserverpb::RangeResponse> Read(const etcdserverpb::RangeRequest& request) const;
  // The Txn must hold only Ranges.
  absl::StatusOr<etcdserverpb::TxnResponse> Read(const etcdserverpb::TxnRequest& request);

  int64_t revision() const { return revision_; }
  int64_t compacted() const { return compacted_; }
  // Every change that was ever made, in order, as a watcher would be told it.
  const std::vector<mvccpb::Event>& events() const { return events_; }
  // The index at which each lease was granted, by its id.
  const std::map<int64_t, uint64_t>& leases() const { return leases_; }
  std::vector<std::string> KeysOf(int64_t lease) const;
  // How many changes a read or a watch can still be shown.
  size_t CountReachable() const;

 private:
  using Records = std::vector<const mvccpb::KeyValue*>;

  Records At(int64_t revision, const std::string& key, const std::string& range_end = "") const;
  Records Everything(int64_t revision) const;
  bool Holds(const etcdserverpb::Compare& compare) const;
  bool Succeeds(const etcdserverpb::TxnRequest& request) const;

  absl::Status Check(const etcdserverpb::RangeRequest& request) const;
  absl::Status Check(const etcdserverpb::PutRequest& request) const;
  absl::Status Check(const etcdserverpb::TxnRequest& request) const;

  etcdserverpb::RangeResponse Run(const etcdserverpb::RangeRequest& request) const;
  etcdserverpb::PutResponse Run(const etcdserverpb::PutRequest& request);
  etcdserverpb::DeleteRangeResponse Run(const etcdserverpb::DeleteRangeRequest& request);
  etcdserverpb::TxnResponse Run(const etcdserverpb::TxnRequest& request);

  absl::Status Execute(const api::Command& command, uint64_t index, api::Result& result);
  void Revoke(int64_t lease);
  void Record(mvccpb::KeyValue record);

  int64_t revision_ = 1;
  // The revision that the current request found. Its changes get the next.
  int64_t before_ = 1;
  int64_t compacted_ = -1;
  // Each key's records, oldest first. That of a delete has no version.
  std::map<std::string, std::vector<mvccpb::KeyValue>> past_;
  std::vector<mvccpb::Event> events_;
  std::map<int64_t, uint64_t> leases_;
};

}  // namespace quorate::store
