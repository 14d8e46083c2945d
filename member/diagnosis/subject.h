// Who makes a call, and on which keys.
#pragma once

#include "member/common/api/diagnosis.pb.h"
#include "member/common/rpc/router.h"
#include "member/diagnosis/short_text.h"

namespace quorate::diagnosis {

// The operator's and the probes' calls are no load that anyone looks for, or limits.
inline bool IsEtcdMethod(const rpc::Router::Method& method) {
  return method.grpc_path.starts_with("/etcdserverpb.") || method.grpc_path.starts_with("/v3");
}

struct Keys {
  std::string_view key;
  std::string_view range_end;
  // The size of a put's value, plus one.
  size_t weight = 0;
};

// Empty if the request names none. Of a Txn's operations it takes the largest put, or else the
// first.
Keys KeysOfCall(const rpc::Router::Method& method, const google::protobuf::Message& request);

struct Subject {
  void SetKeys(const rpc::Router::Method& method, const google::protobuf::Message& request);
  admin::v1::TopResponse::Subject Encode() const;

  ShortText user;
  ShortText client;
  ShortText key;
  ShortText range_end;
};

// The client's IP address, or "ADDRESS via PROXY".
ShortText ClientName(const rpc::CallContext& context);

}  // namespace quorate::diagnosis
