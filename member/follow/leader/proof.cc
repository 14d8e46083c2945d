#include "member/follow/leader/proof.h"

#include "member/proxy/identity.h"
#include "member/store/hash.h"

namespace quorate::follow {
namespace {

using etcdserverpb::HashKVResponse;

constexpr int kProofAttempts = 5;
// etcd's hash of a store without live keys depends on how far a compaction has come.
constexpr int kMismatchesToBelieve = 2;
constexpr Duration kProofPause = std::chrono::milliseconds(500);

Fetch<HashKVResponse> HashOfSource(SourceClient& source, Revision revision, Revision compacted) {
  constexpr char kPath[] = "/etcdserverpb.Maintenance/HashKV";
  // The member must have that revision, and the token must be valid.
  QUORATE_AWAIT_OR_RETURN(StatusOf(source.ReadHeader()));
  etcdserverpb::HashKVRequest request;
  request.set_revision(revision);
  QUORATE_AWAIT(auto named, source.CallPatiently<HashKVResponse>(kPath, request));
  // etcd hashes the compacted revision only as its current one. Asked for it by number, it refuses,
  // or gives the hash from before that compaction.
  const bool outdated = named.ok() && named->compact_revision() < compacted;
  if (!outdated && !proxy::IsError(named.status(), errors::Compacted)) co_return named;
  request.clear_revision();
  QUORATE_AWAIT_VALUE_OR_RETURN(const HashKVResponse current,
                                source.CallPatiently<HashKVResponse>(kPath, request));
  if (current.header().revision() == revision) co_return current;
  co_return absl::UnavailableError(
      fmt::format("the source has compacted revision {}, so no hash can be compared", revision));
}

// A Quorate's snapshot has a record for a bumped revision too, but its hash does not.
Fetch<uint32_t> OwnHash(Context& context, bool from_quorate) {
  const Revision bump = from_quorate ? 0 : context.state().bump();
  return context.Offload(WorkerQueue::kMaintenance,
                         [hash = store::HistoryHash(context.store(), context.revision(), bump)] {
                           return hash.Compute(/*everything=*/false);
                         });
}

}  // namespace

Step Prove(Leading& leading) {
  Context& context = leading.context;
  int mismatches = 0;
  for (int attempt = 0; attempt < kProofAttempts; ++attempt) {
    if (attempt > 0) QUORATE_AWAIT_OR_RETURN(context.Sleep(kProofPause));
    const Revision revision = context.revision();
    const Revision compacted = context.store().history().compacted();
    Fetch<uint32_t> hashing = OwnHash(context, leading.report.from_quorate());
    QUORATE_AWAIT(const auto theirs, HashOfSource(*leading.source, revision, compacted));
    QUORATE_AWAIT_VALUE_OR_RETURN(const uint32_t own, std::move(hashing));
    if (!theirs.ok() && attempt == kProofAttempts - 1) co_return theirs.status();
    if (!theirs.ok()) continue;
    if (theirs->compact_revision() > compacted && context.state().diverged().empty()) {
      FollowCommand command;
      command.mutable_changes()->set_compact_revision(theirs->compact_revision());
      QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(command)));
    }
    if (theirs->compact_revision() != compacted) continue;
    if (theirs->hash() == own) {
      leading.report.set_proven_revision(revision);
      leading.report.set_proven_at_ms(
          UnixMilliseconds(context.replica().environment().clock.Wall()));
      co_return absl::OkStatus();
    }
    if (++mismatches == kMismatchesToBelieve) {
      co_return store::OtherHistory(
          fmt::format("its HashKV at revision {} is {}, and this cluster's is {}", revision,
                      theirs->hash(), own));
    }
  }
  co_return absl::UnavailableError(
      "the source and the standby have not compacted alike, so no hash can be compared");
}

}  // namespace quorate::follow
