#include "member/service/range_stream.h"

#include "member/common/base/errors.h"
#include "member/common/net/lifetime.h"
#include "member/replica/replica.h"
#include "member/requests/kv.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

constexpr Duration kPauseUnderOverload = std::chrono::milliseconds(100);

class RangeStreamCall final : public rpc::StreamHandler {
 public:
  RangeStreamCall(const host::Host& host, replica::Replica& replica, api::Caller caller,
                  etcdserverpb::RangeRequest request, rpc::Stream& stream)
      : host_(host),
        replica_(replica),
        caller_(std::move(caller)),
        rest_(std::move(request)),
        stream_(stream) {
    ReadChunk();
  }

  void OnWritable() override {
    if (!busy_ && !stream_.congested()) ReadChunk();
  }

 private:
  using Chunk = etcdserverpb::RangeStreamResponse;

  bool started() const { return sent_ > 0; }

  void ReadChunk() {
    busy_ = true;
    requests::RangeChunk(
        replica_, caller_, rest_,
        lifetime_.Guard([this](absl::StatusOr<Chunk> chunk) { OnChunk(std::move(chunk)); }));
  }

  void OnChunk(absl::StatusOr<Chunk> chunk) {
    // The client could only start again, which would add to the overload.
    if (started() && chunk.status() == errors::TooManyRequests()) {
      return replica_.environment().executor.After(kPauseUnderOverload, Continuation());
    }
    if (!chunk.ok()) return stream_.Finish(chunk.status());

    etcdserverpb::RangeResponse& range = *chunk->mutable_range_response();
    if (!started()) first_revision_ = range.header().revision();
    if (!range.more() || range.kvs_size() == rest_.limit()) return SendLast(*chunk);

    SkipPast(range);
    range.clear_header();
    range.clear_more();
    range.clear_count();
    stream_.Send(*chunk);
    // A chunk that is in memory is read at once, so a direct call would never leave the stack.
    replica_.environment().executor.Defer(Continuation());
  }

  Task Continuation() {
    return lifetime_.Guard([this] {
      busy_ = false;
      OnWritable();
    });
  }

  void SkipPast(const etcdserverpb::RangeResponse& range) {
    sent_ += range.kvs_size();
    rest_.set_key(range.kvs().rbegin()->key() + '\0');
    if (rest_.limit() > 0) rest_.set_limit(rest_.limit() - range.kvs_size());
    if (rest_.revision() <= 0) rest_.set_revision(first_revision_);
    // What this member has at that revision can no longer change.
    rest_.set_serializable(true);
  }

  void SendLast(Chunk& chunk) {
    etcdserverpb::RangeResponse& range = *chunk.mutable_range_response();
    range.set_count(sent_ + range.count());
    range.mutable_header()->set_revision(first_revision_);
    EtcdMethods::Complete(host_, replica_, /*has_revision=*/true, *range.mutable_header());
    stream_.Send(chunk);
    stream_.Finish(absl::OkStatus());
  }

  const host::Host& host_;
  replica::Replica& replica_;
  const api::Caller caller_;
  // The request for the keys that are not sent yet.
  etcdserverpb::RangeRequest rest_;
  rpc::Stream& stream_;
  // The store's revision when the first chunk was read.
  store::Revision first_revision_ = 0;
  int64_t sent_ = 0;
  // A chunk is on its way, or the call has ended.
  bool busy_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace

rpc::Router::OpenResult OpenRangeStream(const host::Host& host, api::Caller caller,
                                        etcdserverpb::RangeRequest request, rpc::Stream& stream) {
  QUORATE_ASSIGN_OR_RETURN(replica::Replica * replica, RunningVoter(host));
  return std::make_unique<RangeStreamCall>(host, *replica, std::move(caller), std::move(request),
                                           stream);
}

}  // namespace quorate::service
