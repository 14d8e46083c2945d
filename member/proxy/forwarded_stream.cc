#include "member/proxy/forwarded_stream.h"

#include "member/common/api/kv.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/errors.h"
#include "member/common/net/lifetime.h"

namespace quorate::proxy {
namespace {

// A call's flow control window, and a message that has arrived in part.
constexpr size_t kBytesInFlight = 512 << 10;
constexpr Duration kRoomPollInterval = std::chrono::milliseconds(20);
// Long enough for stalled connections to be closed, and for other lists to end.
constexpr int kRoomPolls = 1500;

bool CarriesBulkData(const rpc::Router::Method& method) {
  return method.response == &etcdserverpb::RangeStreamResponse::default_instance() ||
         method.response == &etcdserverpb::SnapshotResponse::default_instance();
}

class ForwardedStream final : public rpc::StreamHandler {
 public:
  ForwardedStream(const Components& components, const rpc::Router::Method& method, Caller caller,
                  google::protobuf::Message& request, rpc::Stream& client)
      : components_(components),
        method_(method),
        caller_(std::move(caller)),
        request_(rpc::TakeContents(request)),
        client_(client),
        reservation_(components.buffers, request_->ByteSizeLong()) {
    StartWhenThereIsRoom();
  }

  void OnWritable() override {
    if (member_) member_->Hold(false);
  }

 private:
  void StartWhenThereIsRoom() {
    const size_t bytes = CarriesBulkData(method_) ? kBytesInFlight : 0;
    if (bytes > 0 && !components_.buffers->HasRoomForResponse(bytes)) {
      if (polls_left_-- == 0) return client_.Finish(errors::TooManyRequests());
      return components_.executor.After(kRoomPollInterval,
                                        lifetime_.Guard([this] { StartWhenThereIsRoom(); }));
    }
    reservation_.Set(bytes);
    member_ = components_.upstream.Open(
        method_.grpc_path, caller_, [this](std::string_view message) { OnMessage(message); },
        [this](const absl::Status& status) { client_.Finish(status); });
    member_->Send(*std::exchange(request_, nullptr));
    member_->HalfClose();
  }

  void OnMessage(std::string_view bytes) {
    const std::unique_ptr<google::protobuf::Message> response(method_.response->New());
    if (const absl::Status parsed = Parse(bytes, *response); !parsed.ok()) {
      return client_.Finish(parsed);
    }
    components_.keys.StripPrefix(*response);
    client_.Send(*response);
    member_->Hold(client_.congested());
  }

  const Components& components_;
  const rpc::Router::Method& method_;
  const Caller caller_;
  // Until it is sent.
  std::unique_ptr<google::protobuf::Message> request_;
  rpc::Stream& client_;
  MemoryReservation reservation_;
  int polls_left_ = kRoomPolls;
  std::unique_ptr<Upstream::Stream> member_;
  net::LifetimeToken lifetime_;
};

}  // namespace

std::unique_ptr<rpc::StreamHandler> ForwardStream(const Components& components,
                                                  const rpc::Router::Method& method, Caller caller,
                                                  google::protobuf::Message& request,
                                                  rpc::Stream& client) {
  return std::make_unique<ForwardedStream>(components, method, std::move(caller), request, client);
}

}  // namespace quorate::proxy
