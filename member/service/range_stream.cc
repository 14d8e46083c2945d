#include "member/service/range_stream.h"

#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/etcd/wire_format.h"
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
  using Chunk = etcd::RangeChunk;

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

    if (!started()) first_revision_ = chunk->rest.header().revision();
    if (!chunk->next_key) return SendLast(*std::move(chunk));
    SkipPast(*chunk);
    chunk->rest.Clear();
    Send(*std::move(chunk));
    // A chunk that is in memory is read at once, so a direct call would never leave the stack.
    replica_.environment().executor.Defer(Continuation());
  }

  Task Continuation() {
    return lifetime_.Guard([this] {
      busy_ = false;
      OnWritable();
    });
  }

  void SkipPast(const Chunk& chunk) {
    sent_ += chunk.rest.count();
    rest_.set_key(*chunk.next_key);
    if (rest_.limit() > 0) rest_.set_limit(rest_.limit() - chunk.rest.count());
    if (rest_.revision() <= 0) rest_.set_revision(first_revision_);
    // What this member has at that revision can no longer change.
    rest_.set_serializable(true);
  }

  void SendLast(Chunk chunk) {
    chunk.rest.set_count(sent_ + chunk.rest.count());
    chunk.mutable_header()->set_revision(first_revision_);
    EtcdMethods::Complete(host_, replica_, /*has_revision=*/true, *chunk.mutable_header());
    Send(std::move(chunk));
    stream_.Finish(absl::OkStatus());
  }

  void Send(Chunk chunk) {
    QUORATE_CHECK(chunk.kvs.size() <= 1, "a chunk is in pieces: count={}", chunk.kvs.size());
    chunk.kvs.resize(1);
    const Pieces pieces = std::move(chunk).Encode();
    std::string start;
    etcd::AppendFieldStart(etcdserverpb::RangeStreamResponse::kRangeResponseFieldNumber,
                           SizeOf(pieces), start);
    stream_.SendEncoded({start, pieces[0], pieces[1], pieces[2]});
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
