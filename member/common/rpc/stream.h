// Calls that last: streams, and unary calls that may wait for long.
#pragma once

#include <google/protobuf/message.h>

#include <initializer_list>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// The server's end of a call, in whichever encoding it arrived. Use it on the loop. None of its
// methods calls the handler back, and once the call is over they do nothing.
class Stream {
 public:
  virtual ~Stream() = default;

  // Queues a message. Those queued in one turn of the loop leave in one write.
  virtual void Send(const google::protobuf::Message& response) = 0;
  // The same for a message that is in protobuf's wire format already, in parts that are joined.
  virtual void SendEncoded(std::initializer_list<std::string_view> parts) = 0;

  // The same for the piece at `offset` of a message of `size` bytes. Nothing else may be sent until
  // the last piece. The first ends with whole elements of a repeated field, and the others hold
  // only more of them.
  virtual void SendPiece(std::string_view piece, size_t offset, size_t size) = 0;
  // Nothing is dropped, so a sender must hold back while this is true, until OnWritable. It is
  // true when the client is slow to read, and when the server is short of memory.
  virtual bool congested() const = 0;

  // While it is held, no request is delivered. None is while the client is slow to read, either.
  virtual void HoldInput(bool hold) = 0;

  // Ends the call after the messages that are queued.
  virtual void Finish(const absl::Status& status) = 0;
};

// Serves one call, which owns it. It is destroyed when the call is over: after Finish, when the
// client has cancelled or gone, or when the member stops. That happens in a later turn of the loop,
// never inside a method of the Stream, so guard the callbacks that may outlive it (net::Lifetime).
class StreamHandler {
 public:
  virtual ~StreamHandler() = default;

  // The stream is not congested. It may be called when it never was.
  virtual void OnWritable() {}
  // Only where the client streams too: its next request, of the method's type, which may be
  // changed; and the end of its requests, after which responses may still be sent.
  virtual void OnRequest(google::protobuf::Message& /*request*/) {}
  virtual void OnHalfClose() {}
};

}  // namespace quorate::rpc
