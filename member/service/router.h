// The table of RPCs that gRPC and the JSON gateway both dispatch through.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "member/api/command.pb.h"
#include "member/base/status.h"

namespace quorate::service {

// One unary call, in whichever encoding it arrived. Answer it once. The answer is dropped if the
// client has gone.
class Call {
 public:
  virtual ~Call() = default;
  // Only before the method returns: the request's bytes are not kept.
  virtual absl::Status Decode(google::protobuf::Message& request) = 0;
  virtual void Succeed(const google::protobuf::Message& response) = 0;
  virtual void Fail(const absl::Status& status) = 0;
};

class Router {
 public:
  struct Method {
    // An empty message of the request's type.
    const google::protobuf::Message* request;
    std::function<void(api::Caller, std::unique_ptr<Call>)> invoke;
  };

  // Serves `handler`, a `void(api::Caller, Request, Reply<Response>)`, at `grpc_path` and, unless
  // it is empty, at `gateway_path`. A method may be added again to give it a second gateway path.
  //
  // The handler runs on the event loop. The caller is only who the client claims to be: state,
  // learner and permission checks are the handler's. It may call the Reply at once or later on
  // the loop, even after the client has gone, or destroy it uncalled at shutdown.
  template <typename Request, typename Response, typename Handler>
  void Unary(std::string_view grpc_path, std::string_view gateway_path, Handler handler) {
    auto invoke = [handler = std::move(handler)](api::Caller caller, std::unique_ptr<Call> call) {
      Request request;
      if (const absl::Status status = call->Decode(request); !status.ok())
        return call->Fail(status);
      handler(std::move(caller), std::move(request), ReplyTo<Response>(std::move(call)));
    };
    Add(grpc_path, gateway_path, {&Request::default_instance(), std::move(invoke)});
  }

  // Null if there is no such method.
  const Method* FindGrpc(std::string_view path) const;
  const Method* FindGateway(std::string_view path) const;

 private:
  template <typename Response>
  static Reply<Response> ReplyTo(std::unique_ptr<Call> call) {
    return [call = std::move(call)](const absl::StatusOr<Response>& response) {
      if (!response.ok()) return call->Fail(response.status());
      call->Succeed(*response);
    };
  }

  void Add(std::string_view grpc_path, std::string_view gateway_path, const Method& method);

  absl::flat_hash_map<std::string, Method> grpc_;
  absl::flat_hash_map<std::string, Method> gateway_;
};

}  // namespace quorate::service
