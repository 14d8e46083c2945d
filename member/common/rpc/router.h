// The table of RPCs that gRPC and the JSON gateway both dispatch through.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/common/rpc/call.h"
#include "member/common/rpc/stream.h"

namespace quorate::rpc {

// A call's caller and metadata. The views are valid until the method's handler returns.
struct CallContext {
  api::Caller caller;
  // The credentials behind `caller`, for a proxy to forward. Each is empty if the client sent none.
  std::string_view token;
  std::string_view certificate_name;
  // The client prefers an error to waiting for a leader.
  bool needs_leader = false;
  // The header grpc-timeout.
  std::string_view timeout;
  // The address that the call comes from, and the one that a proxy there says it came from. Anyone
  // can say that, so it only ever goes with the first.
  std::string_view address;
  std::string_view forwarded_for;
};

inline constexpr std::string_view kForwardedFor = "quorate-forwarded-for";

class Router {
 public:
  enum class Kind { kUnary, kBlocking, kServerStream, kBidiStream };
  using OpenResult = absl::StatusOr<std::unique_ptr<StreamHandler>>;

  struct Method {
    Kind kind = Kind::kUnary;
    // Such as "/etcdserverpb.KV/Range", also when the call came through the gateway.
    std::string grpc_path;
    // Empty messages of the two types.
    const google::protobuf::Message* request = nullptr;
    const google::protobuf::Message* response = nullptr;
    // For kUnary.
    std::function<void(CallContext, std::unique_ptr<Call>)> invoke;
    // For the other kinds. The request is empty for kBidiStream.
    std::function<OpenResult(CallContext, google::protobuf::Message&, Stream&)> open;
  };

  // Starts with the gateway paths of gateway_paths.h.
  Router();

  // Serves `handler`, a `void(api::Caller, Request, Reply<Response>)`, at `grpc_path`.
  //
  // The handler runs on the event loop. The caller is not verified yet: the handler must check the
  // member's state and the caller's permissions. It may call the Reply now or later on the loop,
  // even after the client has disconnected. At shutdown it may destroy the Reply without calling
  // it. `Response` is a message, or encodes itself as etcd::EncodedRange does.
  template <typename Request, typename Response, typename Handler>
  void Unary(std::string_view grpc_path, Handler handler) {
    auto invoke = [handler = std::move(handler)](CallContext context, std::unique_ptr<Call> call) {
      Request request;
      if (const absl::Status status = call->Decode(request); !status.ok())
        return call->Fail(status);
      handler(std::move(context.caller), std::move(request), ReplyTo<Response>(std::move(call)));
    };
    Method method = Describe<Request, Response>(Kind::kUnary, grpc_path);
    method.invoke = std::move(invoke);
    Add(method);
  }

  // Serves one request with a stream of responses. `open` is an `OpenResult(api::Caller, Request,
  // Stream&)`: it returns the call's handler, or the error that ends the call. The stream may be
  // used immediately, and outlives the handler. See stream.h.
  //
  // If the handler makes requests as the caller later, `open` takes a CallContext instead of the
  // api::Caller, and keeps a service::StreamCaller.
  template <typename Request, typename Response, typename Open>
  void ServerStream(std::string_view grpc_path, Open open) {
    AddOpener<Request, Response>(Kind::kServerStream, grpc_path, std::move(open));
  }

  // Serves a unary call that may wait for a long time, and so must notice when its client
  // disconnects. Write it like a ServerStream that sends one response and then finishes with OK.
  template <typename Request, typename Response, typename Open>
  void Blocking(std::string_view grpc_path, Open open) {
    AddOpener<Request, Response>(Kind::kBlocking, grpc_path, std::move(open));
  }

  // Serves a bidirectional stream. `open` is an `OpenResult(api::Caller, Stream&)`.
  template <typename Request, typename Response, typename Open>
  void BidiStream(std::string_view grpc_path, Open open) {
    AddOpener<Request, Response>(
        Kind::kBidiStream, grpc_path,
        [open = std::move(open)](CallContext context, const Request& /*empty*/, Stream& stream) {
          return OpenFor(std::move(context), open, stream);
        });
  }

  // The general form of the four functions above, for a method whose types are known only at run
  // time.
  void Add(const Method& method);
  // Lets the gateway reach a method at `path`, once that method is added.
  void AddGatewayPath(std::string_view path, std::string_view grpc_path);

  // Null if there is no such method.
  const Method* FindGrpc(std::string_view path) const;
  const Method* FindGateway(std::string_view path) const;
  // The full names of the services that have a method here, sorted.
  std::vector<std::string> Services() const;
  // By gRPC path.
  const absl::flat_hash_map<std::string, Method>& methods() const { return grpc_; }

 private:
  template <typename Response>
  static Reply<Response> ReplyTo(std::unique_ptr<Call> call) {
    return [call = std::move(call)](absl::StatusOr<Response> response) {
      if (!response.ok()) return call->Fail(response.status());
      if constexpr (std::is_base_of_v<google::protobuf::Message, Response>) {
        call->Succeed(*response);
      } else {
        call->SucceedEncoded(Response::default_instance(), std::move(*response).Encode());
      }
    };
  }

  template <typename Request, typename Response>
  static Method Describe(Kind kind, std::string_view grpc_path) {
    Method method;
    method.kind = kind;
    method.grpc_path = grpc_path;
    method.request = &Request::default_instance();
    method.response = &Response::default_instance();
    return method;
  }

  template <typename Open, typename... Arguments>
  static OpenResult OpenFor(CallContext context, const Open& open, Arguments&&... arguments) {
    if constexpr (std::is_invocable_v<const Open&, api::Caller, Arguments...>) {
      return open(std::move(context.caller), std::forward<Arguments>(arguments)...);
    } else {
      return open(std::move(context), std::forward<Arguments>(arguments)...);
    }
  }

  template <typename Request, typename Response, typename Open>
  void AddOpener(Kind kind, std::string_view grpc_path, Open open) {
    Method method = Describe<Request, Response>(kind, grpc_path);
    method.open = [open = std::move(open)](CallContext context, google::protobuf::Message& request,
                                           Stream& stream) -> OpenResult {
      return OpenFor(std::move(context), open, std::move(static_cast<Request&>(request)), stream);
    };
    Add(method);
  }

  absl::flat_hash_map<std::string, Method> grpc_;
  // From gateway path to gRPC path.
  absl::flat_hash_map<std::string, std::string> gateway_;
};

}  // namespace quorate::rpc
