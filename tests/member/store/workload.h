#pragma once

#include <string>
#include <vector>

#include "member/common/api/command.pb.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/store/model.h"

namespace quorate::store {

// Random requests that are valid, and that aim at the edges of what `model` holds. The keys are
// random too: a few with much contention, or enough for an index of several levels.
class Workload {
 public:
  Workload(machines::SeededRandom& rng, const Model& model);

  // `index` is that of the entry that will hold it.
  api::Command Command(uint64_t index);
  etcdserverpb::RangeRequest Range();
  etcdserverpb::TxnRequest ReadOnlyTxn();
  // Mostly one that can be read.
  int64_t Revision();

 private:
  std::string Value();
  int64_t Lease();
  void Span(auto& request, double wide);
  etcdserverpb::PutRequest Put();
  etcdserverpb::DeleteRangeRequest Delete();
  etcdserverpb::Compare Compare();
  etcdserverpb::TxnRequest Txn(int depth);
  etcdserverpb::TxnRequest Load();

  machines::SeededRandom& rng_;
  const Model& model_;
  // In order.
  std::vector<std::string> keys_;
};

}  // namespace quorate::store
