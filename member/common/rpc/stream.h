// Long-running calls: streams, and unary calls that may wait for a long time.
#pragma once

#include <google/protobuf/message.h>

#include <initializer_list>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// The server's end of a call, over gRPC or the JSON gateway. Use it on the event loop. Its methods
// never call the handler back, and do nothing after the call has ended.
class Stream {
 public:
  virtual ~Stream() = default;

  // Queues a message. The messages of one turn of the loop are sent in one write.
  virtual void Send(const google::protobuf::Message& response) = 0;
  // Like Send, for a message that is already in protobuf's wire format. The parts are concatenated.
  virtual void SendEncoded(std::initializer_list<std::string_view> parts) = 0;

  // Like SendEncoded, for the piece at `offset` of a message of `size` bytes. Send nothing else
  // until the last piece. The first piece ends with complete elements of a repeated field, and the
  // other pieces contain only more such elements.
  virtual void SendPiece(std::string_view piece, size_t offset, size_t size) = 0;
  // True when the client reads slowly, or the server is short of memory. Messages are never
  // dropped, so the sender must then wait for OnWritable.
  virtual bool congested() const = 0;

  // No request is delivered while input is held, or while the client reads slowly.
  virtual void HoldInput(bool hold) = 0;

  // For the counters and the audit log: a response has refused the last request.
  virtual void NoteRefusal(const absl::Status& /*status*/) {}

  // Ends the call after the messages that are queued.
  virtual void Finish(const absl::Status& status) = 0;
};

// Serves one call, and is owned by that call. It is destroyed after Finish, when the client cancels
// or disconnects, or when the server stops. That happens in a later turn of the loop, never inside
// a method of the Stream. Guard callbacks that may outlive the handler with net::LifetimeToken.
class StreamHandler {
 public:
  virtual ~StreamHandler() = default;

  // The stream is not congested. This may also be called when it was not congested before.
  virtual void OnWritable() {}
  // Only for bidirectional streams. OnRequest gets the next request, which has the method's type
  // and may be modified. OnHalfClose marks the end of the requests; responses may still be sent
  // after it.
  virtual void OnRequest(google::protobuf::Message& /*request*/) {}
  virtual void OnHalfClose() {}
};

}  // namespace quorate::rpc
