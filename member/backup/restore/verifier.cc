#include "member/backup/restore/verifier.h"

#include <filesystem>

#include "member/backup/archive/open.h"
#include "member/backup/archive/restored_data.h"
#include "member/common/base/log.h"
#include "member/engine/rocks_engine.h"
#include "member/replica/own_commands.h"
#include "member/replica/replica.h"

namespace quorate::restore {
namespace {

using namespace std::chrono_literals;
using archive::MarkOf;

constexpr Duration kTick = 250ms;
constexpr Duration kUploadTimeout = 10min;
constexpr Duration kRetryAfter = 1h;
constexpr Duration kClockTolerance = 1min;

// The member's own writes must never run short of space for a test.
absl::Status CheckRoom(const std::string& folder, int64_t quota_bytes) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (error) return absl::UnavailableError(fmt::format("{}: {}", folder, error.message()));
  const uint64_t spare =
      std::min<uint64_t>(space.capacity / 5, static_cast<uint64_t>(quota_bytes) / 2);
  if (space.available >= spare) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format(
      "a restore to {} would leave the member less than {} MiB{}", folder, spare >> 20, kMakeRoom));
}

}  // namespace

bool IsVerificationDue(const admin::v1::Verification& last, const Schedule& schedule,
                       WallTime now) {
  const WallTime ended{std::chrono::milliseconds(last.time_ms())};
  return last.time_ms() == 0 || ended > now + kClockTolerance || now >= schedule.Next(ended) ||
         (!last.error().empty() && now >= ended + kRetryAfter);
}

Verifier::Verifier(host::Host& host, const archive::Shipper& shipper,
                   std::optional<archive::Settings> settings)
    : host_(host), settings_(std::move(settings)), shipper_(shipper) {
  host_.environment().executor.After(kTick, [this] { Tick(); });
}

std::optional<admin::v1::Verification> Verifier::Last() const {
  if (!settings_ || !settings_->verify_schedule || host_.data() == nullptr) return std::nullopt;
  const admin::v1::Verification& last = MarkOf(*host_.data()).verification();
  return last.location() == shipper_.Location() ? last : admin::v1::Verification();
}

bool Verifier::IsDue() const {
  const std::optional<admin::v1::Verification> last = Last();
  return last &&
         IsVerificationDue(*last, *settings_->verify_schedule, host_.environment().clock.Wall());
}

void Verifier::Stop() {
  stopping_ = true;
  cancel_.request_stop();
}

// A member of format 1 would take the outcome for the end of the backup.
replica::Replica* Verifier::Leading() const {
  replica::Replica* replica = shipper_.Leading();
  const bool ready = replica != nullptr && replica->store().format() >= 2 &&
                     MarkOf(*replica).keeping() && MarkOf(*replica).has_shipped();
  return ready ? replica : nullptr;
}

void Verifier::Tick() {
  if (stopping_) return;
  replica::Environment& environment = host_.environment();
  environment.executor.After(kTick, [this] { Tick(); });
  // A crash may have left a copy behind.
  if (host_.data() != nullptr && !std::exchange(swept_, true)) {
    environment.executor.Offload(
        WorkerQueue::kVerifying,
        [&disk = environment.disk, path = ScratchPath()] { disk.Remove(path).IgnoreError(); },
        [] {});
  }
  replica::Replica* replica = Leading();
  const bool broken = std::exchange(breaks_seen_, shipper_.breaks()) != shipper_.breaks();
  outdated_ = (outdated_ || broken) && host_.data() != nullptr &&
              MarkOf(*host_.data()).verification().time_ms() != 0;
  if (replica == nullptr || broken) cancel_.request_stop();
  if (stage_ == Stage::kIdle && replica != nullptr) {
    if (outdated_) return Record(*replica, {});
    if (!broken && IsDue()) return Begin(*replica);
  }
  if (stage_ != Stage::kAwaitingUpload) return;
  if (cancel_.stop_requested()) return End(absl::CancelledError());
  if (MarkOf(*replica).shipped().index() >= rehearsal_.point.index()) return Restore(*replica);
  if (environment.clock.Now() >= upload_by_) {
    End(absl::DeadlineExceededError(
        "it was not uploaded within ten minutes; see why the backup is behind"));
  }
}

// The hash comes first, so that no old view of the store is held while the bucket is down.
void Verifier::Begin(const replica::Replica& replica) {
  stage_ = Stage::kWorking;
  cancel_ = {};
  rehearsal_ = {.point = MarkOf(replica).head()};
  Offload(
      host_.environment().executor, WorkerQueue::kVerifying,
      [this, view = replica.store().View()] { return HashData(view, rehearsal_.point.revision()); },
      [this](const absl::StatusOr<DataHashes>& hashes) {
        if (!hashes.ok()) return End(hashes.status());
        rehearsal_.hashes = *hashes;
        upload_by_ = host_.environment().clock.Now() + kUploadTimeout;
        stage_ = Stage::kAwaitingUpload;
      });
}

void Verifier::Restore(const replica::Replica& replica) {
  stage_ = Stage::kWorking;
  rehearsal_.selector = {.ancestry = archive::AncestryOf(MarkOf(replica)),
                         .cluster = host_.cluster_id()};
  Offload(
      host_.environment().executor, WorkerQueue::kVerifying,
      [this, scratch = ScratchPath(), quota = replica.QuotaBytes(), stop = cancel_.get_token()] {
        absl::Status outcome = RestoreIn(scratch, quota, stop);
        outcome.Update(host_.environment().disk.Remove(scratch));
        return outcome;
      },
      [this](const absl::Status& outcome) { End(outcome); });
}

absl::Status Verifier::RestoreIn(const std::string& scratch, int64_t quota_bytes,
                                 const std::stop_token& stop) const {
  bucket::Options storage = settings_->storage;
  storage.read_only = true;
  QUORATE_ASSIGN_OR_RETURN(const archive::Archive archive,
                           archive::Open(std::move(storage), settings_->encryption_key_file, stop));
  const auto may_go_on = [&](uint64_t /*done*/, uint64_t /*total*/) {
    return stop.stop_requested() ? absl::CancelledError()
                                 : CheckRoom(host_.options().data_dir, quota_bytes);
  };
  QUORATE_RETURN_IF_ERROR(may_go_on(0, 0));
  QUORATE_ASSIGN_OR_RETURN(const auto engine, engine::OpenRocksEngine(scratch, /*create=*/true));
  return rehearsal_.Run(archive, *engine, may_go_on);
}

void Verifier::End(const absl::Status& outcome) {
  replica::Replica* replica = Leading();
  if (replica == nullptr || cancel_.stop_requested()) {
    stage_ = Stage::kIdle;
    return;
  }
  admin::v1::Verification result;
  result.set_time_ms(UnixMilliseconds(host_.environment().clock.Wall()));
  result.set_location(shipper_.Location());
  result.set_revision(rehearsal_.point.revision());
  if (outcome.ok()) {
    result.set_succeeded_ms(result.time_ms());
    LogInfo("the backup was restored as a test, and matches revision={}", result.revision());
  } else {
    result.set_succeeded_ms(Last().value_or(admin::v1::Verification()).succeeded_ms());
    result.set_error(std::string(Message(outcome)));
    LogWarning("the backup fails its test restore revision={} cause={}", result.revision(),
               result.error());
  }
  Record(*replica, std::move(result));
}

void Verifier::Record(replica::Replica& replica, admin::v1::Verification outcome) {
  api::Command command = replica::OwnCommand();
  *command.mutable_mark_archive()->mutable_verified() = std::move(outcome);
  stage_ = Stage::kWorking;
  replica.Propose(std::move(command), [this](const auto& /*result*/) { stage_ = Stage::kIdle; });
}

// It is deleted without a look, so no user's folder may have its name.
std::string Verifier::ScratchPath() const {
  return fmt::format("{}/verifying-{:x}", host_.options().data_dir, Raw(host_.incarnation()));
}

}  // namespace quorate::restore
