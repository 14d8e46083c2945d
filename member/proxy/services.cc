#include "member/proxy/services.h"

#include <google/protobuf/descriptor.h>

#include "member/common/base/check.h"
#include "member/proxy/session.h"
#include "member/service/keep_alive_call.h"
#include "member/service/reflection_service.h"

namespace quorate::proxy {
namespace {

namespace pb = etcdserverpb;
using google::protobuf::DynamicCastToGenerated;
using google::protobuf::MethodDescriptor;
using service::Origin;
using service::Router;
using AnyMessage = google::protobuf::Message;
using Kind = Router::Kind;

// Their methods are simply passed on, except for those whose client streams.
constexpr const char* kPassedServices[] = {"etcdserverpb.KV",          "etcdserverpb.Lease",
                                           "etcdserverpb.Auth",        "etcdserverpb.Cluster",
                                           "etcdserverpb.Maintenance", "v3lockpb.Lock",
                                           "v3electionpb.Election",    "grpc.health.v1.Health"};

Caller CallerOf(const Origin& origin) {
  return {std::string(origin.token), std::string(origin.certificate_name), origin.needs_leader};
}

const google::protobuf::ServiceDescriptor& FindService(const char* name) {
  const auto* found = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(name);
  QUORATE_CHECK(found != nullptr, "the program lacks the messages of {}", name);
  return *found;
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

Router::Method DescribeMethod(const char* service, const char* name) {
  return DescribeMethod(*FindService(service).FindMethodByName(name));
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

// etcd answers a Txn that has no operations from one member's own state. This gives it one that
// needs a quorum and no further permission. Returns whether it did: its answer is not the caller's.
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

// It lists leases that way too, so a linearizable read first brings the member up to date.
void ListLeasesAfterQuorum(Upstream& upstream, const Caller& caller,
                           Reply<std::string_view> reply) {
  pb::MemberListRequest barrier;
  barrier.set_linearizable(true);
  upstream.Call("/etcdserverpb.Cluster/MemberList", caller, barrier,
                [&upstream, caller,
                 reply = std::move(reply)](const absl::StatusOr<std::string_view>& answer) mutable {
                  if (!answer.ok()) return reply(answer.status());
                  upstream.Call("/etcdserverpb.Lease/LeaseLeases", caller, pb::LeaseLeasesRequest(),
                                std::move(reply));
                });
}

// `user` is whom the request tried to log in, if it did.
void Answer(const Parts& parts, const Caller& caller, const std::string& user, AnyMessage& response,
            std::unique_ptr<service::Call> call) {
  if (const auto* login = DynamicCastToGenerated<pb::AuthenticateResponse>(&response)) {
    parts.directory.NoteLogin(login->token());
    return parts.hub.NoteLogin(
        login->token(), user,
        [answer = *login, call = std::move(call)]() mutable { call->Succeed(answer); });
  }
  if (auto* members = DynamicCastToGenerated<pb::MemberListResponse>(&response)) {
    return parts.directory.List(caller, std::move(*members),
                                [call = std::move(call)](auto list) { call->Succeed(*list); });
  }
  parts.keys.Leave(response);
  call->Succeed(response);
}

void PassCall(const Parts& parts, const Router::Method& method, const Caller& caller,
              std::unique_ptr<service::Call> call) {
  const std::unique_ptr<AnyMessage> request(method.request->New());
  if (const absl::Status decoded = call->Decode(*request); !decoded.ok())
    return call->Fail(decoded);
  parts.keys.Enter(*request);
  if (parts.ordered_reads) MakeLinearizable(*request);
  const bool padded = AddQuorumOperation(*request);
  const auto* login = DynamicCastToGenerated<pb::AuthenticateRequest>(request.get());
  auto on_answer = [&parts, caller, padded, type = method.response,
                    user = login ? login->name() : "",
                    call = std::move(call)](const absl::StatusOr<std::string_view>& bytes) mutable {
    const std::unique_ptr<AnyMessage> response(type->New());
    const absl::Status status = bytes.ok() ? Parse(*bytes, *response) : bytes.status();
    if (!status.ok()) return call->Fail(status);
    if (padded) static_cast<pb::TxnResponse&>(*response).clear_responses();
    Answer(parts, caller, user, *response, std::move(call));
  };
  if (method.request == &pb::LeaseLeasesRequest::default_instance()) {
    return ListLeasesAfterQuorum(parts.upstream, caller, std::move(on_answer));
  }
  parts.upstream.Call(method.grpc_path, caller, *request, std::move(on_answer));
}

// One request, and its responses at the client's pace. When the client goes, the member learns it.
class PassedStream final : public service::StreamHandler {
 public:
  PassedStream(const Parts& parts, const Router::Method& method, const Caller& caller,
               AnyMessage& request, service::Stream& client)
      : keys_(parts.keys),
        client_(client),
        response_(method.response->New()),
        member_(parts.upstream.Open(
            method.grpc_path, caller, [this](std::string_view bytes) { OnMessage(bytes); },
            [this](const absl::Status& status) { client_.Finish(status); })) {
    keys_.Enter(request);
    member_->Send(request);
    member_->HalfClose();
  }

  void OnWritable() override { member_->Hold(false); }

 private:
  void OnMessage(std::string_view bytes) {
    if (const absl::Status parsed = Parse(bytes, *response_); !parsed.ok()) {
      return client_.Finish(parsed);
    }
    keys_.Leave(*response_);
    client_.Send(*response_);
    member_->Hold(client_.congested());
  }

  const KeySpace& keys_;
  service::Stream& client_;
  const std::unique_ptr<AnyMessage> response_;
  const std::unique_ptr<Upstream::Stream> member_;
};

class WatchStream final : public service::StreamHandler, private Client {
 public:
  WatchStream(Hub& hub, Caller caller, service::Stream& stream)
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

  service::Stream& stream_;
  Session session_;
};

void AddPassed(Router& router, const Parts& parts, const Router::Method& described) {
  Router::Method method = described;
  if (method.kind == Kind::kUnary) {
    method.invoke = [&parts, described](const Origin& origin, std::unique_ptr<service::Call> call) {
      // Nothing else would end it on the member once the client has given up.
      Caller caller = CallerOf(origin);
      caller.timeout = origin.timeout;
      PassCall(parts, described, caller, std::move(call));
    };
  } else {
    method.open = [&parts, described](const Origin& origin, AnyMessage& request,
                                      service::Stream& stream) -> Router::Opened {
      return std::make_unique<PassedStream>(parts, described, CallerOf(origin), request, stream);
    };
  }
  router.Add(method);
}

}  // namespace

void AddServices(Router& router, const Parts& parts) {
  for (const char* name : kPassedServices) {
    const google::protobuf::ServiceDescriptor& passed = FindService(name);
    for (int i = 0; i < passed.method_count(); ++i) {
      const Router::Method method = DescribeMethod(*passed.method(i));
      if (method.kind != Kind::kBidiStream) AddPassed(router, parts, method);
    }
  }

  Router::Method watch = DescribeMethod("etcdserverpb.Watch", "Watch");
  watch.open = [&parts](const Origin& origin, AnyMessage& /*empty*/,
                        service::Stream& stream) -> Router::Opened {
    return std::make_unique<WatchStream>(parts.hub, CallerOf(origin), stream);
  };
  router.Add(watch);

  Router::Method keep_alive = DescribeMethod("etcdserverpb.Lease", "LeaseKeepAlive");
  keep_alive.open = [&parts](const Origin& origin, AnyMessage& /*empty*/,
                             service::Stream& stream) -> Router::Opened {
    return service::NewKeepAliveCall(stream, [renewer = parts.keep_alives.For(CallerOf(origin))](
                                                 const auto& request, auto reply) {
      renewer->Renew(request.id(), std::move(reply));
    });
  };
  router.Add(keep_alive);

  service::AddReflectionService(router);
}

}  // namespace quorate::proxy
