#include "member/store/store.h"

#include <google/protobuf/io/coded_stream.h>

#include <functional>

#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/base/hash.h"
#include "member/store/index_image.h"
#include "member/store/kv.h"
#include "member/store/read_only.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

using api::Command;

// About a millisecond of work, so that compaction never delays requests for longer.
constexpr int kSweepBudget = 256;
// What a put that keeps a value may add beyond its own size, under the default limits.
constexpr uint64_t kUsualKeptBytes = 2 << 20;

bool ParseCommand(const std::string& bytes, Command& command) {
  namespace io = google::protobuf::io;
  io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                             static_cast<int>(bytes.size()));
  // A request may be nested as deeply as a parser allows, and the command wraps it once more.
  input.SetRecursionLimit(2 * io::CodedInputStream::GetDefaultRecursionLimit());
  return command.ParseFromCodedStream(&input);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(engine::Engine& engine, uint32_t readable,
                                                   Reading reading) {
  std::unique_ptr<Store> store(new Store(engine, readable));
  // Load the format first, so that records of a newer format are not mistaken for corruption.
  QUORATE_ASSIGN_OR_RETURN(const api::Progress progress, store->LoadProgress());
  QUORATE_RETURN_IF_ERROR(store->LoadRecords(progress, reading));
  store->FinishLoading();
  return store;
}

absl::StatusOr<api::Progress> Store::LoadProgress() {
  std::string bytes;
  const absl::Status read = engine_.Get(RecordKey(Table::kProgress), bytes);
  api::Progress progress;
  if (absl::IsNotFound(read)) return progress;
  QUORATE_RETURN_IF_ERROR(read);
  QUORATE_RETURN_IF_ERROR(Parse(bytes, progress));
  applied_ = progress.applied();
  written_index_ = LogIndex{applied_.index()};
  read_only_ = progress.read_only();
  leases_.Hold(progress.leases_held());
  history_.SetRevisions(progress.revision(), progress.compact_revision());
  QUORATE_RETURN_IF_ERROR(RaiseFormat(progress.format()));
  return progress;
}

absl::Status Store::LoadRecords(const api::Progress& progress, Reading reading) {
  const auto load = std::bind_front(&Store::Load, this);
  const Revision revision = progress.image_revision();
  if (revision > 0 && reading == Reading::kFromImage) {
    QUORATE_ASSIGN_OR_RETURN(loaded_image_bytes_, LoadImage(engine_, revision, history_));
  }
  if (loaded_image_bytes_ == 0) return ScanRecords(engine_, "", load);
  image_ = revision;
  history_.HoldAfter(revision);
  QUORATE_RETURN_IF_ERROR(ScanRecords(engine_, HistoryKey({revision + 1}), load));
  if (history_.digest() == progress.digest()) return absl::OkStatus();
  return absl::DataLossError("the state's keys are not those that were last written");
}

void Store::UseImage(std::optional<Revision> revision) {
  if (std::exchange(image_, revision) != revision) image_committed_ = false;
  history_.HoldAfter(revision.value_or(std::numeric_limits<Revision>::max()));
}

absl::Status Store::RaiseFormat(uint32_t format) {
  format_ = std::max(format_, format);
  if (format_ <= readable_) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the cluster writes format {}, and this version reads up to {}; run a newer Quorate", format_,
      readable_));
}

absl::Status Store::Load(std::string_view key, std::string_view bytes) {
  if (key.empty()) return absl::DataLossError("the state holds a record without a key");
  auth_and_alarm_bytes_.Note(key, bytes.size());
  switch (const Table table{key.front()}; table) {
    case Table::kHistory:
      return history_.Load(key.substr(1), bytes);
    case Table::kLeases:
      return leases_.Load(bytes);
    case Table::kAlarms:
      return alarms_.Load(key.substr(1));
    case Table::kMembers:
      return Parse(bytes, configuration_);
    case Table::kBacklog:
      return backlog_.Load(key.substr(1), bytes);
    case Table::kArchiveMark:
      return backlog_.LoadMark(bytes);
    case Table::kQuotas:
      return quotas_.Load(bytes);
    case Table::kTenantQuotas:
      return tenant_quotas_.Load(bytes);
    case Table::kFollowing:
      return following_.Load(bytes);
    case Table::kProgress:
      return absl::OkStatus();
    default:
      return auth_.Load(table, key.substr(1), bytes);
  }
}

absl::Status Store::Authorize(const Command& command) const {
  QUORATE_ASSIGN_OR_RETURN(const Principal principal, auth_.Identify(command.caller()));
  return principal.Permits(command);
}

absl::StatusOr<std::optional<CommandResult>> Store::Apply(
    const api::Entry& entry, absl::FunctionRef<bool(const Command&)> awaited,
    const Witness& witness) {
  QUORATE_CHECK(entry.index() == applied_.index() + 1 && !frozen(),
                "applying out of order: index={} applied={}", entry.index(), applied_.index());
  applied_.set_index(entry.index());
  applied_.set_term(entry.term());
  if (entry.has_configuration()) {
    configuration_ = entry.configuration();
    Save(batch_, Table::kMembers, "", configuration_);
    quotas_.OnConfiguration(configuration_);
  }
  if (!entry.has_command()) return std::nullopt;

  Command command;
  if (!ParseCommand(entry.command(), command)) {
    return absl::DataLossError(fmt::format("log entry {} is malformed", entry.index()));
  }
  const bool wanted = awaited(command);
  api::Result result;
  absl::Status status = alarms_.Admit(command);
  if (status.ok()) {
    const size_t events = history_.events().size();
    const size_t mutations = batch_.size();
    const Revision was_compacted = history_.compacted();
    SetAuthor(command, entry);
    status = Execute(command, entry, wanted ? &result : nullptr);
    if (absl::IsDataLoss(status) || format_ > readable_) return status;
    for (const auto& [key, value] : std::span(batch_).subspan(mutations)) {
      auth_and_alarm_bytes_.Note(key, value ? std::optional(value->size()) : std::nullopt);
    }
    const bool compacted = history_.compacted() != was_compacted;
    const auto changes = std::span(history_.events()).subspan(events);
    if (witness && (status.ok() || !changes.empty())) {
      witness({LogIndex{entry.index()}, history_.revision(), command, author_, changes});
    }
    backlog_.Note(entry, {history_.revision(), changes, std::span(batch_).subspan(mutations),
                          compacted ? std::optional(history_.compacted()) : std::nullopt,
                          following_.copied_until_ms()});
  }
  // As in etcd, a request for a compacted revision is not a failure to apply.
  last_operation_ = {Operation::ActionOf(command), status.ok() || status == errors::Compacted()};
  if (!wanted) return std::nullopt;
  if (!status.ok()) return CommandResult{command.request(), std::move(status)};
  result.set_index(entry.index());
  result.set_revision(history_.revision());
  return CommandResult{command.request(), std::move(result)};
}

void Store::SetAuthor(const Command& command, const api::Entry& entry) {
  author_.set_time_ms(entry.time_ms());
  SetUser(auth_.NameOf(command.caller()), author_);
  author_.set_trusted(command.caller().trusted());
  author_.set_cause(command.has_lease_decisions() ? api::Author::LEASE_EXPIRED
                    : command.has_lease_revoke()  ? api::Author::LEASE_REVOKED
                                                  : api::Author::REQUEST);
  if (format_ >= kAuthorsFormat) history_.SetAuthor(author_);
}

bool Store::NeedsSweepFirst(const api::Entry& entry) const {
  return history_.pruning() && quotas_.smallest() && !alarms_.Has(etcdserverpb::NOSPACE) &&
         bytes() + entry.command().size() + kUsualKeptBytes >= *quotas_.smallest();
}

// No quota is recorded before format 2. The first check is only a fast path. Its result can differ
// between members, but a command that passes it would also pass the second check.
absl::Status Store::CheckQuota(const Command& command) {
  if (!quotas_.smallest()) return absl::OkStatus();
  const auto fits = [&](uint64_t growth) {
    return growth == 0 || bytes() + growth < *quotas_.smallest();
  };
  if (fits(MaxGrowth(history_, command))) return absl::OkStatus();
  history_.FinishPruning();
  QUORATE_ASSIGN_OR_RETURN(const uint64_t growth, Growth(history_, command));
  if (fits(growth)) return absl::OkStatus();
  // A gap in the archive is better than an alarm that stops all writes until someone clears it.
  if (bytes() - history_.kept_bytes() + growth < *quotas_.smallest()) {
    backlog_.Drop();
    history_.KeepAfter(backlog_.NeedsAfter());
    return absl::OkStatus();
  }
  if (!alarms_.Has(etcdserverpb::NOSPACE)) alarms_.Raise(etcdserverpb::NOSPACE, command.origin());
  return errors::NoSpace();
}

absl::Status Store::Execute(Command& command, const api::Entry& entry, api::Result* result) {
  QUORATE_RETURN_IF_ERROR(Authorize(command));
  QUORATE_RETURN_IF_ERROR(AdmitWhileReadOnly(read_only_, command));
  if (following_.standby() && ChangesData(command)) return StandbyRefusal();
  // First, so that a tenant at its limit never raises NOSPACE for the others.
  QUORATE_RETURN_IF_ERROR(tenant_quotas_.Admit(command));
  QUORATE_RETURN_IF_ERROR(CheckQuota(command));
  switch (command.action_case()) {
    case Command::kPut:
      return Put(history_, leases_, *command.mutable_put(),
                 result ? result->mutable_put() : nullptr);
    case Command::kDeleteRange:
      return DeleteRange(history_, command.delete_range(),
                         result ? result->mutable_delete_range() : nullptr);
    case Command::kTxn:
      return Txn(history_, leases_, *command.mutable_txn(),
                 result ? result->mutable_txn() : nullptr);
    case Command::kCompact:
      return Compact(history_, command.compact());
    case Command::kLeaseGrant:
      return leases_.Grant(command.lease_grant(), LogIndex{entry.index()},
                           format_ >= kAuthorsFormat ? history_.revision() : 0);
    case Command::kLeaseRevoke:
      return leases_.Revoke(command.lease_revoke().id());
    case Command::kLeaseDecisions:
      return leases_.ApplyDecisions(command.lease_decisions(), Term{entry.term()});
    case Command::kAlarm:
      alarms_.Apply(command.alarm(), result ? result->mutable_alarm() : nullptr);
      return absl::OkStatus();
    case Command::kCompareDigests:
      next_applied_batch_.digest_index = LogIndex{entry.index()};
      next_applied_batch_.digest = Checksum(
          fmt::format("{} {} {}", history_.revision(), auth_.revision(), leases_.all().size()),
          history_.digest());
      return absl::OkStatus();
    case Command::kFollow:
      return following_.Apply(command.follow(), entry);
    case Command::kMarkArchive:
      if (following_.copying()) return StillCopying();
      backlog_.Apply(command.mark_archive(), entry, history_.revision(),
                     following_.copied_until_ms());
      history_.KeepAfter(backlog_.NeedsAfter());
      return absl::OkStatus();
    case Command::kSetQuota:
      quotas_.Apply(command.set_quota(), configuration_);
      return absl::OkStatus();
    case Command::kSetTenantQuota:
      return tenant_quotas_.Apply(command.set_tenant_quota());
    case Command::kSetReadOnly:
      read_only_ = command.set_read_only();
      return absl::OkStatus();
    case Command::kRaiseFormat:
      return RaiseFormat(command.raise_format());
    default:
      return auth_.Apply(command, entry.time_ms());
  }
}

absl::Status Store::Commit(bool sweep_history) {
  QUORATE_CHECK(!frozen(), "committing a frozen store: applied={}", applied_.index());
  applied_batch_ = std::exchange(next_applied_batch_, {});
  applied_batch_.events = history_.TakeEvents();
  applied_batch_.leases = leases_.TakeChanged();
  applied_batch_.follow = following_.TakeActivity();
  for (const Event& event : applied_batch_.events) {
    batch_.push_back({HistoryKey(event.change), event.stored});
  }
  // The sweep keeps pace with the writes, however large their batches are.
  const int budget = kSweepBudget + 2 * static_cast<int>(batch_.size());
  history_.KeepAfter(backlog_.NeedsAfter());
  if (sweep_history) history_.Sweep(budget, backlog_.NeedsAfter(), batch_);
  backlog_.Commit(kSweepBudget);
  applied_batch_.key_activity = history_.TakeActivity();
  applied_batch_.lease_activity = leases_.TakeActivity();
  api::Progress progress;
  progress.set_format(format_);
  progress.set_read_only(read_only_);
  progress.set_leases_held(leases_.held());
  *progress.mutable_applied() = applied_;
  progress.set_revision(history_.revision());
  progress.set_compact_revision(history_.compacted());
  if (image_) {
    progress.set_image_revision(*image_);
    progress.set_digest(history_.digest());
  }
  image_committed_ = true;
  Save(batch_, Table::kProgress, "", progress);
  absl::Status written = engine_.Write(batch_);
  batch_.clear();
  if (written.ok()) written_index_ = LogIndex{applied_.index()};
  return written;
}

std::shared_ptr<const engine::Reader> Store::View() const {
  return frozen() ? frozen_ : engine_.View();
}

void Store::Freeze() {
  frozen_ = engine_.View();
  history_.ReadFrom(*frozen_);
}

}  // namespace quorate::store
