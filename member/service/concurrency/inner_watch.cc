#include "member/service/concurrency/inner_watch.h"

namespace quorate::service {

namespace pb = etcdserverpb;

void InnerWatch::Add(pb::WatchCreateRequest create) {
  pb::WatchRequest request;
  *request.mutable_create_request() = std::move(create);
  session_.Handle(request);
}

void InnerWatch::Send(std::initializer_list<std::string_view> parts) {
  std::string bytes;
  for (const std::string_view part : parts) bytes += part;
  pb::WatchResponse response;
  const bool lost = !response.ParseFromString(bytes) || response.canceled();
  if (lost && listening_) listening_ = listener_(nullptr);
  for (const mvccpb::Event& event : response.events()) {
    if (listening_) listening_ = listener_(&event);
  }
}

}  // namespace quorate::service
