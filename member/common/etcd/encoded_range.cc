#include "member/common/etcd/encoded_range.h"

#include <algorithm>
#include <iterator>

#include "member/common/etcd/wire_format.h"

namespace quorate::etcd {

// The fields keep the order of their numbers, because the gateway prints them as they come.
Pieces EncodedRange::Encode() && {
  using etcdserverpb::RangeResponse;
  Pieces pieces;
  pieces.reserve(kvs.size() + 2);
  std::string& before = pieces.emplace_back();
  if (rest.has_header()) {
    AppendFieldStart(RangeResponse::kHeaderFieldNumber, rest.header().ByteSizeLong(), before);
    rest.header().AppendToString(&before);
  }
  std::ranges::move(kvs, std::back_inserter(pieces));
  std::string& after = pieces.emplace_back();
  if (rest.more()) AppendNumber(RangeResponse::kMoreFieldNumber, 1, after);
  if (rest.count() != 0) AppendNumber(RangeResponse::kCountFieldNumber, rest.count(), after);
  return pieces;
}

}  // namespace quorate::etcd
