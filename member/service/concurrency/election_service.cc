#include "member/service/concurrency/election_service.h"

#include "member/common/api/election.pb.h"
#include "member/common/net/lifetime.h"
#include "member/requests/kv.h"
#include "member/service/concurrency/inner_watch.h"
#include "member/service/concurrency/lock_waiter.h"
#include "member/service/concurrency/queue.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

using etcdserverpb::RangeResponse;
using etcdserverpb::TxnRequest;
using etcdserverpb::TxnResponse;
using etcdserverpb::WatchCreateRequest;
using replica::Replica;

absl::Status NoLeaderKey() { return absl::UnknownError(R"("leader" field must be provided)"); }
absl::Status NotLeader() { return absl::UnknownError("election: not leader"); }

void Proclaim(Replica& replica, api::Caller caller, v3electionpb::ProclaimRequest request,
              Reply<v3electionpb::ProclaimResponse> reply) {
  if (!request.has_leader()) return reply(NoLeaderKey());
  TxnRequest txn = IfCreatedAt(request.leader().key(), request.leader().rev());
  etcdserverpb::PutRequest& put = *txn.add_success()->mutable_request_put();
  put.set_key(request.leader().key());
  put.set_value(request.value());
  put.set_lease(request.leader().lease());
  requests::Txn(
      replica, std::move(caller), std::move(txn),
      AfterTxn(std::move(reply),
               [](const TxnResponse& result) -> absl::StatusOr<v3electionpb::ProclaimResponse> {
                 if (!result.succeeded()) return NotLeader();
                 return WithHeader<v3electionpb::ProclaimResponse>(result);
               }));
}

void Resign(Replica& replica, api::Caller caller, v3electionpb::ResignRequest request,
            Reply<v3electionpb::ResignResponse> reply) {
  if (!request.has_leader()) return reply(NoLeaderKey());
  TxnRequest txn = IfCreatedAt(request.leader().key(), request.leader().rev());
  txn.add_success()->mutable_request_delete_range()->set_key(request.leader().key());
  requests::Txn(replica, std::move(caller), std::move(txn),
                AfterTxn(std::move(reply),
                         WithHeader<v3electionpb::ResignResponse, etcdserverpb::TxnResponse>));
}

void Leader(Replica& replica, api::Caller caller, v3electionpb::LeaderRequest request,
            Reply<v3electionpb::LeaderResponse> reply) {
  requests::Range(replica, std::move(caller), HeadOfQueue(request.name()),
                  [reply = std::move(reply)](const absl::StatusOr<RangeResponse>& head) mutable {
                    if (!head.ok()) return reply(ConcurrencyError(head.status()));
                    if (head->kvs().empty())
                      return reply(absl::UnknownError("election: no leader"));
                    auto response = WithHeader<v3electionpb::LeaderResponse>(*head);
                    *response.mutable_kv() = head->kvs(0);
                    reply(std::move(response));
                  });
}

// Sends the leader and each value that it proclaims, and then does the same for each later leader.
class ObserveCall final : public rpc::StreamHandler {
 public:
  ObserveCall(watch::Hub& hub, StreamCaller caller, std::string name, rpc::Stream& stream)
      : hub_(hub), caller_(std::move(caller)), name_(std::move(name)), stream_(stream) {
    ReadQueue();
  }

  void OnWritable() override {
    if (watch_) watch_->OnWritable();
  }

 private:
  void ReadQueue() {
    watch_.reset();
    requests::Range(hub_.replica(), caller_.Current(), HeadOfQueue(name_),
                    lifetime_.Guard([this](const absl::StatusOr<RangeResponse>& head) {
                      if (!head.ok()) return stream_.Finish(ConcurrencyError(head.status()));
                      if (head->kvs().empty()) return AwaitLeader(head->header().revision());
                      Follow(head->kvs(0), head->header().revision());
                    }));
  }

  // The queue was empty at `revision`, so the first key that is put becomes the leader.
  void AwaitLeader(int64_t revision) {
    const etcdserverpb::RangeRequest queue = HeadOfQueue(name_);
    Watch(queue.key(), queue.range_end(), revision, [this](const mvccpb::Event* event) {
      if (event == nullptr) return StopWatchingAndRun([this] { ReadQueue(); });
      return StopWatchingAndRun(
          [this, leader = event->kv()] { Follow(leader, leader.mod_revision()); });
    });
  }

  void Follow(const mvccpb::KeyValue& leader, int64_t revision) {
    Send(leader, revision);
    Watch(leader.key(), "", revision, [this](const mvccpb::Event* event) {
      if (event == nullptr || event->type() == mvccpb::Event::DELETE) {
        return StopWatchingAndRun([this] { ReadQueue(); });
      }
      Send(event->kv(), event->kv().mod_revision());
      return true;
    });
  }

  void Watch(const std::string& key, const std::string& range_end, int64_t after,
             InnerWatch::Listener listener) {
    WatchCreateRequest create;
    create.set_key(key);
    create.set_range_end(range_end);
    create.set_start_revision(after + 1);
    watch_.emplace(hub_, caller_.Current(), stream_, std::move(listener)).Add(std::move(create));
  }

  // A listener returns this to stop its watch and continue with `step`.
  bool StopWatchingAndRun(Task step) {
    hub_.replica().environment().executor.Defer(lifetime_.Guard(std::move(step)));
    return false;
  }

  void Send(const mvccpb::KeyValue& leader, int64_t revision) {
    v3electionpb::LeaderResponse response;
    *response.mutable_header() = hub_.Header(revision);
    *response.mutable_kv() = leader;
    stream_.Send(response);
  }

  watch::Hub& hub_;
  const StreamCaller caller_;
  const std::string name_;
  rpc::Stream& stream_;
  std::optional<InnerWatch> watch_;
  net::LifetimeToken lifetime_;
};

rpc::Router::OpenResult Campaign(Watches& watches, const rpc::CallContext& context,
                                 const v3electionpb::CampaignRequest& request,
                                 rpc::Stream& stream) {
  QUORATE_ASSIGN_OR_RETURN(watch::Hub* const hub, watches.Open());
  return StartLockWaiter(*hub, StreamCaller(watches.host(), context),
                         {request.name(), request.lease(), request.value()}, stream,
                         [&stream, name = request.name()](const Acquisition& acquisition) {
                           v3electionpb::CampaignResponse response;
                           *response.mutable_header() = acquisition.joined;
                           v3electionpb::LeaderKey& leader = *response.mutable_leader();
                           leader.set_name(name);
                           leader.set_key(acquisition.key.key());
                           leader.set_rev(acquisition.key.create_revision());
                           leader.set_lease(acquisition.key.lease());
                           stream.Send(response);
                         });
}

rpc::Router::OpenResult Observe(Watches& watches, const rpc::CallContext& context,
                                const v3electionpb::LeaderRequest& request, rpc::Stream& stream) {
  QUORATE_ASSIGN_OR_RETURN(watch::Hub* const hub, watches.Open());
  return std::make_unique<ObserveCall>(*hub, StreamCaller(watches.host(), context), request.name(),
                                       stream);
}

}  // namespace

void AddElectionService(rpc::Router& router, Watches& watches) {
  EtcdMethods methods(router, watches.host(), "Election", "v3electionpb");
  methods.Add("Proclaim", Proclaim);
  methods.Add("Resign", Resign);
  methods.Add("Leader", Leader);
  router.Blocking<v3electionpb::CampaignRequest, v3electionpb::CampaignResponse>(
      "/v3electionpb.Election/Campaign", std::bind_front(Campaign, std::ref(watches)));
  router.ServerStream<v3electionpb::LeaderRequest, v3electionpb::LeaderResponse>(
      "/v3electionpb.Election/Observe", std::bind_front(Observe, std::ref(watches)));
}

}  // namespace quorate::service
