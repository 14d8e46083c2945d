#include "member/common/commands/undelete.h"

#include <map>

#include "member/common/base/errors.h"
#include "member/common/base/escape.h"
#include "member/common/base/time_flag.h"
#include "member/common/client/past_methods.h"
#include "member/common/commands/undelete_report.h"

namespace quorate::commands {
namespace {

namespace pb = etcdserverpb;
using admin::v1::ReadPastRequest;
using admin::v1::ReadPastResponse;
using mvccpb::KeyValue;
// In key order.
using Batch = std::vector<const KeyValue*>;

// A gRPC message may be 512 KiB larger than the largest put.
constexpr size_t kBatchBytes = 256 << 10;
constexpr int kMostAttempts = 5;

void AddPutIfUnchanged(const KeyValue& past, int64_t lease, const KeyValue* present,
                       pb::TxnRequest& batch) {
  pb::TxnRequest& txn = *batch.add_success()->mutable_request_txn();
  pb::Compare& unchanged = *txn.add_compare();
  unchanged.set_key(past.key());
  unchanged.set_target(pb::Compare::MOD);
  unchanged.set_mod_revision(present != nullptr ? present->mod_revision() : 0);
  pb::PutRequest& put = *txn.add_success()->mutable_request_put();
  put.set_key(past.key());
  put.set_value(past.value());
  put.set_lease(lease);
}

class Undeleter {
 public:
  Undeleter(const Context& context, const UndeleteOptions& options, bool has_archive,
            ReadPastRequest request)
      : context_(context),
        options_(options),
        has_archive_(has_archive),
        request_(std::move(request)),
        report_(context, options.dry_run) {}

  absl::Status Run() {
    QUORATE_ASSIGN_OR_RETURN(ReadPastResponse page, ReadPage());
    request_.set_revision(page.revision());
    QUORATE_RETURN_IF_ERROR(report_.Begin(page.revision(), request_.has_archive()));
    if (page.undone()) {
      context_.tell(
          "A restore has gone back to before that revision, so this cluster may never have had "
          "these values.\n");
    }
    absl::Status done = RestoreFrom(std::move(page));
    const absl::Status reported = report_.End(done.ok());
    if (absl::IsCancelled(done) && !options_.dry_run) {
      context_.tell(fmt::format(
          "Stopped before the last key; to go on, run the command again with --revision {}\n",
          request_.revision()));
    }
    QUORATE_RETURN_IF_ERROR(reported);
    if (!done.ok() && !absl::IsCancelled(done)) {
      return {done.code(),
              fmt::format("{}; once that is put right, run the command again with --revision {}",
                          Message(done), request_.revision())};
    }
    if (!done.ok() || !report_.empty()) return done;
    return absl::NotFoundError(fmt::format(
        "there was no key {}{} at revision {}; `log` shows when there was one",
        options_.keys.prefix ? "under " : "", Escaped(options_.keys.key), request_.revision()));
  }

 private:
  // A compaction may also come between two pages.
  absl::StatusOr<ReadPastResponse> ReadPage() {
    auto page = context_.Call(client::kReadPast, request_, kReadingDeadline);
    if (!absl::IsOutOfRange(page.status()) || request_.has_archive()) return page;
    const std::string cause(Message(page.status()));
    const char* by_revision =
        request_.has_time_ms() ? ", or a revision from `log` with --revision" : "";
    if (!has_archive_) {
      return absl::OutOfRangeError(
          fmt::format("{}, and the cluster has no backup; name an archive with --archive{}", cause,
                      by_revision));
    }
    if (!context_.json) context_.tell("Reading the archive, because " + cause + ".\n");
    if (request_.has_revision()) {
      QUORATE_RETURN_IF_ERROR(
          AwaitUpload(context_, request_.revision(), !options_.keys.archive_url));
    }
    request_.mutable_archive()->set_url(options_.keys.archive_url.value_or(""));
    return context_.Call(client::kReadPast, request_, kReadingDeadline);
  }

  absl::Status RestoreFrom(ReadPastResponse page) {
    while (true) {
      Batch batch;
      size_t bytes = 0;
      for (const KeyValue& past : page.kvs()) {
        const size_t size = 2 * past.key().size() + past.value().size();
        if (bytes + size > kBatchBytes || std::ssize(batch) == client::kMaxPastWrites) {
          QUORATE_RETURN_IF_ERROR(Restore(std::exchange(batch, {})));
          bytes = 0;
        }
        batch.push_back(&past);
        bytes += size;
      }
      QUORATE_RETURN_IF_ERROR(Restore(std::move(batch)));
      if (page.next_key().empty()) return absl::OkStatus();
      request_.set_key(page.next_key());
      QUORATE_ASSIGN_OR_RETURN(page, ReadPage());
    }
  }

  absl::Status Restore(Batch batch) {
    for (int attempt = 0; !batch.empty(); ++attempt) {
      if (attempt == kMostAttempts) {
        return absl::AbortedError(
            fmt::format("a client keeps changing {}, so stop it", Escaped(batch.front()->key())));
      }
      QUORATE_ASSIGN_OR_RETURN(batch, Attempt(batch));
    }
    return report_.Flush();
  }

  // Returns the keys that have to be planned again.
  absl::StatusOr<Batch> Attempt(const Batch& batch) {
    QUORATE_ASSIGN_OR_RETURN(const auto present, ReadPresent(batch));
    pb::TxnRequest txn;
    Batch written;
    std::vector<KeyPlan> plans;
    for (const KeyValue* past : batch) {
      const auto found = present.find(past->key());
      const KeyValue* now = found == present.end() ? nullptr : &found->second;
      QUORATE_ASSIGN_OR_RETURN(const bool lease_lives, HasItsLease(*past));
      const KeyPlan plan = PlanKey(*past, lease_lives, now, options_.rules);
      if (!plan.writes() || options_.dry_run) {
        report_.Add(*past, plan);
        continue;
      }
      AddPutIfUnchanged(*past, plan.lease, now, txn);
      written.push_back(past);
      plans.push_back(plan);
    }
    if (written.empty()) return written;
    const absl::StatusOr<pb::TxnResponse> response = context_.Call(client::kWritePast, txn);
    if (response.status() == errors::LeaseNotFound()) {
      leases_.clear();
      return written;
    }
    QUORATE_RETURN_IF_ERROR(response.status());
    Batch changed;
    for (int i = 0; i < std::ssize(written); ++i) {
      const bool put =
          i < response->responses_size() && response->responses(i).response_txn().succeeded();
      put ? report_.Add(*written[i], plans[i]) : changed.push_back(written[i]);
    }
    return changed;
  }

  // Each page starts at a key of the batch, so keys that were created between them are seldom read.
  absl::StatusOr<std::map<std::string, KeyValue>> ReadPresent(const Batch& batch) const {
    std::map<std::string, KeyValue> present;
    ReadPastRequest request;
    request.set_range_end(batch.back()->key() + '\0');
    for (auto next = batch.begin(); next != batch.end();) {
      request.set_key((*next)->key());
      QUORATE_ASSIGN_OR_RETURN(ReadPastResponse page,
                               context_.Call(client::kReadPast, request, kReadingDeadline));
      for (KeyValue& kv : *page.mutable_kvs()) {
        if (std::ranges::binary_search(batch, kv.key(), {}, &KeyValue::key)) present[kv.key()] = kv;
      }
      if (page.next_key().empty()) break;
      next = std::ranges::lower_bound(batch, page.next_key(), {}, &KeyValue::key);
    }
    return present;
  }

  // A client may have chosen the same id for another lease since.
  absl::StatusOr<bool> HasItsLease(const KeyValue& past) {
    if (past.lease() == 0) return false;
    if (!leases_.contains(past.lease())) {
      admin::v1::DescribePastRequest request;
      request.set_lease(past.lease());
      QUORATE_ASSIGN_OR_RETURN(const auto response, context_.Call(client::kDescribePast, request));
      leases_[past.lease()] =
          response.has_lease_granted_after() ? response.lease_granted_after() : INT64_MAX;
    }
    return past.mod_revision() > leases_[past.lease()];
  }

  const Context& context_;
  const UndeleteOptions& options_;
  const bool has_archive_;
  ReadPastRequest request_;
  UndeleteReport report_;
  // The revision after which each was granted.
  std::map<int64_t, int64_t> leases_;
};

}  // namespace

absl::Status Undelete(const Context& context, const UndeleteOptions& options) {
  QUORATE_RETURN_IF_ERROR(options.keys.Validate());
  if (options.time.has_value() == options.revision.has_value()) {
    return absl::InvalidArgumentError(
        "give either --time or --revision, for a point before the delete; `log` shows when that "
        "was");
  }
  ReadPastRequest request;
  request.set_key(options.keys.First());
  request.set_range_end(options.keys.RangeEnd());
  if (options.revision) request.set_revision(*options.revision);
  if (options.time) {
    QUORATE_ASSIGN_OR_RETURN(const absl::Time time, ParseTimeFlag(*options.time, context.now));
    request.set_time_ms(absl::ToUnixMillis(time));
  }
  QUORATE_ASSIGN_OR_RETURN(const auto cluster, context.Call(client::kDescribePast, {}));
  const bool has_archive = cluster.has_archive() || options.keys.archive_url;
  return Undeleter(context, options, has_archive, std::move(request)).Run();
}

}  // namespace quorate::commands
