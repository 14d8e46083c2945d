#include "member/proxy/services.h"

#include <google/protobuf/descriptor.h>

#include "member/common/api/election.pb.h"
#include "member/common/api/health.pb.h"
#include "member/common/api/lock.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/check.h"
#include "member/common/rpc/keep_alive_call.h"
#include "member/common/rpc/reflection_service.h"
#include "member/proxy/forwarded_stream.h"
#include "member/proxy/session.h"

namespace quorate::proxy {
namespace {

namespace pb = etcdserverpb;
using google::protobuf::DynamicCastToGenerated;
using google::protobuf::MethodDescriptor;
using rpc::CallContext;
using rpc::Router;
using AnyMessage = google::protobuf::Message;
using Kind = Router::Kind;

// The service that is declared in the same .proto file as `Request`.
template <typename Request>
const google::protobuf::ServiceDescriptor& ServiceOf() {
  const google::protobuf::FileDescriptor& file = *Request::descriptor()->file();
  QUORATE_CHECK(file.service_count() == 1, "{} must declare one service", file.name());
  return *file.service(0);
}

// The services whose methods are forwarded to the cluster, except where the client streams. Each is
// found through one of its messages, because the linker drops a .proto file that no code refers to.
std::vector<const google::protobuf::ServiceDescriptor*> ForwardedServices() {
  return {&ServiceOf<pb::RangeRequest>(),
          &ServiceOf<pb::LeaseGrantRequest>(),
          &ServiceOf<pb::AuthenticateRequest>(),
          &ServiceOf<pb::MemberListRequest>(),
          &ServiceOf<pb::StatusRequest>(),
          &ServiceOf<v3lockpb::LockRequest>(),
          &ServiceOf<v3electionpb::CampaignRequest>(),
          &ServiceOf<grpc::health::v1::HealthCheckRequest>()};
}

Caller CallerOf(const CallContext& context) {
  return {.token = std::string(context.token),
          .certificate_name = std::string(context.certificate_name),
          .needs_leader = context.needs_leader,
          .address = std::string(context.address)};
}

Kind KindOf(const MethodDescriptor& method) {
  if (method.client_streaming()) return Kind::kBidiStream;
  if (method.server_streaming()) return Kind::kServerStream;
  return method.name() == "Lock" || method.name() == "Campaign" ? Kind::kBlocking : Kind::kUnary;
}

Router::Method DescribeMethod(const MethodDescriptor& method) {
  auto& factory = *google::protobuf::MessageFactory::generated_factory();
  return {.kind = KindOf(method),
          .grpc_path = fmt::format("/{}/{}", method.service()->full_name(), method.name()),
          .request = factory.GetPrototype(method.input_type()),
          .response = factory.GetPrototype(method.output_type())};
}

template <typename Request>
Router::Method DescribeMethod(const char* name) {
  return DescribeMethod(*ServiceOf<Request>().FindMethodByName(name));
}

void MakeLinearizable(AnyMessage& request) {
  if (auto* range = DynamicCastToGenerated<pb::RangeRequest>(&request)) {
    range->set_serializable(false);
  } else if (auto* txn = DynamicCastToGenerated<pb::TxnRequest>(&request)) {
    for (auto* branch : {txn->mutable_success(), txn->mutable_failure()}) {
      for (pb::RequestOp& op : *branch) {
        if (op.has_request_range()) op.mutable_request_range()->set_serializable(false);
      }
    }
  }
}

// etcd serves a Txn without operations from one member's local state. This adds an operation that
// needs a quorum and no further permission. Returns whether it added one; the caller must not see
// that operation's response.
bool AddQuorumOperation(AnyMessage& request) {
  auto* txn = DynamicCastToGenerated<pb::TxnRequest>(&request);
  if (txn == nullptr || !txn->success().empty() || !txn->failure().empty()) return false;
  pb::RequestOp& op = *txn->add_failure();
  if (txn->compare().empty()) {
    op.mutable_request_txn();
  } else {
    op.mutable_request_range()->set_key(txn->compare(0).key());
    op.mutable_request_range()->set_count_only(true);
  }
  return true;
}

// etcd also lists leases from local state, so a linearizable read first brings the member up to
// date.
void ListLeasesAfterQuorum(Upstream& upstream, const Caller& caller,
                           Reply<std::string_view> reply) {
  pb::MemberListRequest barrier;
  barrier.set_linearizable(true);
  upstream.Call("/etcdserverpb.Cluster/MemberList", caller, barrier,
                [&upstream, caller, reply = std::move(reply)](
                    const absl::StatusOr<std::string_view>& response) mutable {
                  if (!response.ok()) return reply(response.status());
                  upstream.Call("/etcdserverpb.Lease/LeaseLeases", caller, pb::LeaseLeasesRequest(),
                                std::move(reply));
                });
}

void AdaptRequest(const Components& components, AnyMessage& request) {
  components.keys.AddPrefix(request);
  if (components.ordered_reads) MakeLinearizable(request);
}

// `user` is the name in the request, if the request was a login.
void SendResponse(const Components& components, const Caller& caller, const std::string& user,
                  AnyMessage& response, std::unique_ptr<rpc::Call> call) {
  if (const auto* login = DynamicCastToGenerated<pb::AuthenticateResponse>(&response)) {
    components.discovery.OnLogin(login->token());
    return components.hub.OnLogin(
        login->token(), user,
        [response = *login, call = std::move(call)]() mutable { call->Succeed(response); });
  }
  if (auto* members = DynamicCastToGenerated<pb::MemberListResponse>(&response)) {
    return components.discovery.List(caller, std::move(*members),
                                     [call = std::move(call)](auto list) { call->Succeed(*list); });
  }
  components.keys.StripPrefix(response);
  call->Succeed(response);
}

void ForwardCall(const Components& components, const Router::Method& method, const Caller& caller,
                 std::unique_ptr<rpc::Call> call) {
  const std::unique_ptr<AnyMessage> request(method.request->New());
  if (const absl::Status decoded = call->Decode(*request); !decoded.ok())
    return call->Fail(decoded);
  AdaptRequest(components, *request);
  const bool padded = AddQuorumOperation(*request);
  const auto* login = DynamicCastToGenerated<pb::AuthenticateRequest>(request.get());
  auto on_response =
      [&components, caller, padded, type = method.response, user = login ? login->name() : "",
       call = std::move(call)](const absl::StatusOr<std::string_view>& bytes) mutable {
        const std::unique_ptr<AnyMessage> response(type->New());
        const absl::Status status = bytes.ok() ? Parse(*bytes, *response) : bytes.status();
        if (!status.ok()) return call->Fail(status);
        if (padded) static_cast<pb::TxnResponse&>(*response).clear_responses();
        SendResponse(components, caller, user, *response, std::move(call));
      };
  if (method.request == &pb::LeaseLeasesRequest::default_instance()) {
    return ListLeasesAfterQuorum(components.upstream, caller, std::move(on_response));
  }
  components.upstream.Call(method.grpc_path, caller, *request, std::move(on_response));
}

class WatchStream final : public rpc::StreamHandler, private Client {
 public:
  WatchStream(Hub& hub, Caller caller, rpc::Stream& stream)
      : stream_(stream), session_(hub, std::move(caller), *this) {}

  void OnWritable() override { session_.OnWritable(); }
  void OnRequest(AnyMessage& request) override {
    session_.Handle(static_cast<pb::WatchRequest&>(request));
  }

 private:
  void Send(std::initializer_list<std::string_view> parts) override { stream_.SendEncoded(parts); }
  bool congested() const override { return stream_.congested(); }
  void HoldInput(bool hold) override { stream_.HoldInput(hold); }
  void Finish(const absl::Status& status) override { stream_.Finish(status); }

  rpc::Stream& stream_;
  Session session_;
};

void AddForwarded(Router& router, const Components& components, const Router::Method& described) {
  Router::Method method = described;
  if (method.kind == Kind::kUnary) {
    method.invoke = [&components, described](const CallContext& context,
                                             std::unique_ptr<rpc::Call> call) {
      // Without the deadline, the call would continue on the member after the client has given up.
      Caller caller = CallerOf(context);
      caller.timeout = context.timeout;
      ForwardCall(components, described, caller, std::move(call));
    };
  } else {
    method.open = [&components, described](const CallContext& context, AnyMessage& request,
                                           rpc::Stream& stream) -> Router::OpenResult {
      AdaptRequest(components, request);
      return ForwardStream(components, described, CallerOf(context), request, stream);
    };
  }
  router.Add(method);
}

}  // namespace

void AddServices(Router& router, const Components& components) {
  for (const google::protobuf::ServiceDescriptor* service : ForwardedServices()) {
    for (int i = 0; i < service->method_count(); ++i) {
      const Router::Method method = DescribeMethod(*service->method(i));
      if (method.kind != Kind::kBidiStream) AddForwarded(router, components, method);
    }
  }

  Router::Method watch = DescribeMethod<pb::WatchRequest>("Watch");
  watch.open = [&components](const CallContext& context, AnyMessage& /*empty*/,
                             rpc::Stream& stream) -> Router::OpenResult {
    return std::make_unique<WatchStream>(components.hub, CallerOf(context), stream);
  };
  router.Add(watch);

  Router::Method keep_alive = DescribeMethod<pb::LeaseKeepAliveRequest>("LeaseKeepAlive");
  keep_alive.open = [&components](const CallContext& context, AnyMessage& /*empty*/,
                                  rpc::Stream& stream) -> Router::OpenResult {
    return rpc::NewKeepAliveCall(stream, [renewer = components.keep_alives.For(CallerOf(context))](
                                             const auto& request, auto reply) {
      renewer->Renew(request.id(), std::move(reply));
    });
  };
  router.Add(keep_alive);

  rpc::AddReflectionService(router);
}

}  // namespace quorate::proxy
