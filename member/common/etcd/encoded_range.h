#pragma once

// Responses to a Range whose keys are in protobuf's wire format already.

#include <optional>
#include <string>

#include "member/common/api/kv.pb.h"
#include "member/common/base/pieces.h"

namespace quorate::etcd {

// It stands in for a RangeResponse on the way to a client, and so has some of its methods.
struct EncodedRange {
  static const etcdserverpb::RangeResponse& default_instance() {
    return etcdserverpb::RangeResponse::default_instance();
  }
  bool has_header() const { return rest.has_header(); }
  etcdserverpb::ResponseHeader* mutable_header() { return rest.mutable_header(); }

  // The same bytes as the RangeResponse would have. It moves `kvs`, and copies none of them.
  Pieces Encode() &&;

  // Each piece holds whole elements of the field `kvs`.
  Pieces kvs;
  // The other fields.
  etcdserverpb::RangeResponse rest;
};

// The first keys of a Range. `kvs` has at most one piece.
struct RangeChunk : EncodedRange {
  // Where the next chunk starts, if there is one. `count` then counts only this chunk's keys.
  std::optional<std::string> next_key;
};

}  // namespace quorate::etcd
