#pragma once

#include <functional>

#include "member/common/rpc/stream.h"
#include "member/watch/hub.h"
#include "member/watch/session.h"

namespace quorate::service {

// A watch that a call makes for itself.
class InnerWatch final : private etcd::WatchSink {
 public:
  // Is given each event, or null if the watch was cancelled. It returns whether to go on, and must
  // not destroy the watch.
  using Listener = std::function<bool(const mvccpb::Event*)>;

  // Events are held back while `stream` is congested.
  InnerWatch(watch::Hub& hub, const api::Caller& caller, const rpc::Stream& stream,
             Listener listener)
      : stream_(stream), listener_(std::move(listener)), session_(hub, caller, *this) {}

  void Add(etcdserverpb::WatchCreateRequest create);
  void OnWritable() { session_.OnWritable(); }

 private:
  void Send(std::initializer_list<std::string_view> parts) override;
  bool congested() const override { return stream_.congested(); }
  // Its call counts, and would answer a refusal by watching again.
  bool limited() const override { return false; }

  const rpc::Stream& stream_;
  Listener listener_;
  bool listening_ = true;
  watch::Session session_;
};

}  // namespace quorate::service
