#pragma once

#include <functional>

#include "member/common/rpc/stream.h"
#include "member/watch/hub.h"
#include "member/watch/session.h"

namespace quorate::service {

// A watch that a Lock or Election call uses internally.
class InnerWatch final : private etcd::WatchSink {
 public:
  // Gets each event, or null if the watch was cancelled. It returns whether it wants more events,
  // and must not destroy the watch.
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
  // The limit on open calls bounds these watches. Also, a rejected watch would be retried in a
  // loop.
  bool limited() const override { return false; }

  const rpc::Stream& stream_;
  Listener listener_;
  bool listening_ = true;
  watch::Session session_;
};

}  // namespace quorate::service
