// Who makes a call, and on which keys.
#pragma once

#include "member/common/api/diagnosis.pb.h"
#include "member/common/rpc/router.h"
#include "member/diagnosis/short_text.h"

namespace quorate::diagnosis {

struct Subject {
  // Takes the keys from a request, and has none if the request names none. Of a Txn's operations it
  // takes the largest put, or else the first.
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
