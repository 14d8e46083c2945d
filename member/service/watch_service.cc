#include "member/service/watch_service.h"

#include "member/common/net/lifetime.h"
#include "member/common/rpc/grpc_call.h"
#include "member/diagnosis/subject.h"
#include "member/requests/requests.h"
#include "member/service/etcd_methods.h"
#include "member/service/stream_caller.h"
#include "member/watch/hub.h"
#include "member/watch/session.h"

namespace quorate::service {
namespace {

using etcdserverpb::WatchRequest;
using etcdserverpb::WatchResponse;

// A response is copied a few times before it is sent, and only the last copy counts against the
// memory budget.
size_t MaxUnsplitBytes(const MemoryBudget& buffers) { return buffers.limit() / 16; }

class WatchCall final : public rpc::StreamHandler, private etcd::WatchSink {
 public:
  WatchCall(watch::Hub& hub, const StreamCaller& caller, std::string_view client,
            rpc::Stream& stream)
      : replica_(hub.replica()),
        caller_(caller),
        stream_(stream),
        session_(hub, caller.Current(), *this) {
    session_.set_client(std::string(client));
  }

  void OnWritable() override { session_.OnWritable(); }

  void OnRequest(google::protobuf::Message& message) override {
    auto& request = static_cast<WatchRequest&>(message);
    if (!request.has_create_request()) return session_.Handle(request);
    // The token may be newer than this member's state, so the member may have to catch up. Clients
    // match responses to requests by their order, so later requests wait too.
    stream_.HoldInput(true);
    requests::Read(replica_, caller_.Current(), requests::Consistency::kSerializable,
                   lifetime_.Guard([this, request = std::move(request)](const auto& principal) {
                     if (absl::IsUnavailable(principal.status())) {
                       return stream_.Finish(principal.status());
                     }
                     session_.SetCaller(caller_.Current());
                     session_.Handle(request);
                     stream_.HoldInput(false);
                   }));
  }

 private:
  void Send(std::initializer_list<std::string_view> parts) override { stream_.SendEncoded(parts); }
  bool congested() const override { return stream_.congested(); }
  void OnDenied(const absl::Status& status) override { stream_.NoteRefusal(status); }
  bool takes_pieces() const override { return true; }
  void SendPiece(std::string_view piece, size_t offset, size_t size) override {
    stream_.SendPiece(piece, offset, size);
  }
  void Abort(const absl::Status& status) override { stream_.Finish(status); }

  replica::Replica& replica_;
  const StreamCaller caller_;
  rpc::Stream& stream_;
  watch::Session session_;
  net::LifetimeToken lifetime_;
};

}  // namespace

Watches::Watches(host::Host& host) : host_(host) {}
Watches::~Watches() = default;

absl::StatusOr<watch::Hub*> Watches::Open() {
  QUORATE_ASSIGN_OR_RETURN(replica::Replica* const replica, RunningVoter(host_));
  if (!hub_) {
    hub_ = std::make_unique<watch::Hub>(*replica, host_.cluster_id(),
                                        rpc::MaxMessageBytes(replica->options().max_request_bytes),
                                        MaxUnsplitBytes(*replica->environment().buffers));
  }
  return hub_.get();
}

void AddWatchService(rpc::Router& router, Watches& watches) {
  router.BidiStream<WatchRequest, WatchResponse>(
      "/etcdserverpb.Watch/Watch",
      [&watches](const rpc::CallContext& context, rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_ASSIGN_OR_RETURN(watch::Hub* const hub, watches.Open());
        return std::make_unique<WatchCall>(*hub, StreamCaller(watches.host(), context),
                                           diagnosis::ClientName(context).view(), stream);
      });
}

}  // namespace quorate::service
