#include "tests/simulation/generations.h"

#include <algorithm>

#include "member/backup/archive/reading/replay.h"
#include "member/engine/memory_engine.h"
#include "member/replica/replica.h"
#include "operator/plan/lifecycle/requests.h"

namespace quorate::simulation {
namespace {

// Whether the keys that exist in `engine` are exactly those of `history` at `revision`.
bool HoldsRevision(const engine::Reader& engine, const ReferenceHistory& history,
                   Revision revision) {
  std::map<std::string, mvccpb::KeyValue> stored;
  const auto add = [&](store::KeyChange change, const mvccpb::KeyValue& record, std::string_view) {
    stored.erase(record.key());
    if (!change.deleted) stored.emplace(record.key(), record);
    return true;
  };
  const auto same = [](const auto& entry, const auto* record) {
    return Same(entry.second, *record);
  };
  return store::ScanChanges(engine, {}, add).ok() && revision <= history.revision() &&
         std::ranges::equal(stored, history.All(revision), same);
}

// The log's tail may hold writes that never committed, so the result can differ from `committed`.
absl::StatusOr<ReferenceHistory> ApplyEntireLog(const replica::Replica& survivor,
                                                const ReferenceHistory& committed) {
  engine::MemoryContent content;
  QUORATE_RETURN_IF_ERROR(survivor.store().View()->Scan(
      "", [&](auto key, auto value) { return content.emplace(key, value).second; }));
  const std::unique_ptr<engine::Engine> engine = engine::MakeMemoryEngine(content);
  QUORATE_ASSIGN_OR_RETURN(const std::unique_ptr<store::Store> store, store::Store::Open(*engine));
  ReferenceHistory history = committed.RewoundTo(store->history().revision());
  const raft::Log& log = survivor.core().log();
  for (LogIndex next{store->applied().index() + 1}; next <= log.last().index; next = next + 1) {
    QUORATE_RETURN_IF_ERROR(store->Apply(log.At(next), [](const auto&) { return false; }).status());
    QUORATE_RETURN_IF_ERROR(store->Commit());
    history.Follow(store->applied_batch().events, "the survivor");
  }
  return history;
}

}  // namespace

Generations::Generations(Context& context, Platform& platform)
    : context_(context), platform_(platform) {
  all_[kFirstGeneration] = std::make_unique<Generation>(context, ReferenceHistory(context));
  platform.restore_observer = {
      .on_copy_started =
          [this](const Machine& seed, const admin::v1::RefoundRequest& request) {
            sources_.erase(seed.id());
            Sources& sources = sources_[seed.id()];
            sources.parent = &current();
            sources.shipped = current().shipped;
            if (request.archive().has_revision()) sources.revision = request.archive().revision();
          },
      .on_survivor_reached = std::bind_front(&Generations::OnSurvivorReached, this)};
}

void Generations::OnSurvivorReached(const Machine& seed, const Machine& survivor) {
  if (survivor.host().state() != host::Host::State::kFenced) return;
  const replica::Replica& replica = *survivor.host().data();
  absl::StatusOr<ReferenceHistory> history =
      ApplyEntireLog(replica, all_.at(context_.GenerationOf(survivor.id()))->history);
  context_.Require(history.ok(), "the log of the survivor {} cannot be applied: {}",
                   survivor.name(), Message(history.status()));
  if (!history.ok()) return;
  Sources& sources = sources_.at(seed.id());
  const auto last = replica.core().log().last();
  sources.survivor.emplace(*std::move(history));
  sources.survivor_end = {Raw(last.term), Raw(last.index)};
  if (LogIndex{replica.store().applied().index()} < last.index)
    context_.Count("recovery: survivors with entries that they had not applied");
}

void Generations::Observe(const Machine& machine) {
  const replica::Replica* replica = machine.last_replica();
  if (replica == nullptr) return;
  if (sources_.contains(machine.id()) && !all_.contains(machine.host().cluster_id()))
    Begin(machine);
  const GenerationId id = context_.GenerationOf(machine.id());
  Generation& generation = *all_.at(id);
  context_.SafetyOf(id).Observe(machine);
  generation.history.Follow(machine);
  const api::ArchiveMark& mark = replica->store().backlog().mark();
  if (mark.shipped().revision() > generation.shipped &&
      !context_.SafetyOf(id).Disowns(machine.id())) {
    generation.shipped = mark.shipped().revision();
    generation.timeline = mark.timeline();
  }
}

void Generations::OnTurnOff(const Machine& machine) {
  // No observer follows an event in which the disk stops.
  Observe(machine);
  for (const auto& [id, generation] : all_) generation->watchers.OnTurnOff(machine);
}

// A restore from the archive may reach back into an earlier generation.
const ReferenceHistory& Generations::SourceOf(const admin::v1::Origin& origin,
                                              const Sources& sources) {
  const admin::v1::Point& point = origin.point();
  if (sources.survivor) {
    context_.Require(std::pair(point.term(), point.index()) >= sources.survivor_end,
                     "the copy ends at index {}, before the survivor's log", point.index());
    if (origin.kind() == admin::v1::Origin::SURVIVOR) return *sources.survivor;
    context_.Count("recovery: archives that were newer than the survivor");
  }
  const Generation* source = sources.parent;
  while (source->parent != nullptr && point.revision() < source->history.first_revision())
    source = source->parent;
  return source->history;
}

// The seed member has just been filled, and has applied nothing yet.
void Generations::Begin(const Machine& seed) {
  const admin::v1::Origin origin = seed.host().Inspect().origin();
  const Revision revision = origin.point().revision();
  const Sources& sources = sources_.at(seed.id());
  const ReferenceHistory& source = SourceOf(origin, sources);
  const store::Store& store = seed.last_replica()->store();
  context_.Trace("copied:", fmt::format("{} {}", seed.name(), origin.ShortDebugString()));
  context_.Require(HoldsRevision(*store.View(), source, revision),
                   "{} does not hold the old history at revision {}", seed.name(), revision);
  context_.Require(revision == sources.revision.value_or(revision),
                   "{} holds revision {}, which was not asked for", seed.name(), revision);

  const GenerationId id = seed.host().cluster_id();
  context_.AddGeneration(id).BeginWith(store.configuration());
  all_[id] = std::make_unique<Generation>(
      context_, ReferenceHistory(context_, origin.first_revision(), source.All(revision)));
  all_[id]->parent = sources.parent;
  all_[id]->origin = origin;
}

bool Generations::OnStateSaved(const model::State& state) {
  const model::State before = std::exchange(last_state_, state);
  const GenerationId id = context_.GenerationOf(state.cluster_id);
  if (id == context_.generation()) return false;
  Generation& old = current();
  replaced_ = context_.generation();
  context_.SwitchTo(id);
  context_.Trace("clients now go to cluster", fmt::format("{:x}", Raw(state.cluster_id)));
  // If a restored cluster never shipped, and its state and members are lost, only the wall clock
  // can keep its revisions from being used again. The simulated clock is too early for that.
  const bool left_no_trace = old.parent != nullptr && old.shipped == 0 && !before.origin &&
                             current().origin.kind() == admin::v1::Origin::ARCHIVE;
  context_.Require(left_no_trace || current().history.first_revision() > old.history.revision(),
                   "clients go back from revision {} to {}", old.history.revision(),
                   current().history.first_revision());
  context_.Require(before.recovery.has_value(), "the cluster id changed without a recovery");
  if (context_.ok()) CheckTakeover(old, before, state);
  return true;
}

void Generations::CheckTakeover(Generation& old, const model::State& before,
                                const model::State& after) {
  const Sources& sources = sources_.at(after.members.front().id);
  const admin::v1::Origin& origin = current().origin;
  const Revision revision = origin.point().revision();
  const bool restore = plan::RunningRequest(before, model::RequestType::kRestore) != nullptr;

  // Only a person may go on without the archive, and the status must then say so.
  const bool archive_waived = old.recovery_requested && !after.origin->remark.empty();
  context_.Require(sources.revision || archive_waived || revision >= sources.shipped,
                   "the new cluster has revision {}, although the archive held {}", revision,
                   sources.shipped);

  // The operator cannot stop members that it cannot reach. It goes on without them if a person asks
  // while the quorum seems lost, or has declared their node to be out of service.
  const bool overruled = platform_.any_node_written_off() || old.recovery_requested ||
                         (restore && !before.recovery->restore.had_quorum);
  if (old.quorum_destroyed || !overruled) old.history.ForbidNewWrites();
  if (restore && !sources.revision && !overruled && !old.quorum_destroyed) {
    context_.Require(revision >= old.history.last_write(),
                     "a restore to the newest point has lost revisions {} to {}", revision + 1,
                     old.history.last_write());
    context_.Count("recovery: restores that had to keep every write");
  }

  if (restore) {
    context_.Count(sources.revision ? "recovery: restores to a revision"
                                    : "recovery: restores to the newest point");
    return;
  }
  context_.Count(old.recovery_requested ? "recovery: on request" : "recovery: by policy");
  context_.Count(origin.kind() == admin::v1::Origin::SURVIVOR ? "recovery: from a survivor"
                                                              : "recovery: from the archive");
}

void Generations::ActAsStaleClient() {
  Machine* machine = replaced_ ? context_.AnyServing(*replaced_) : nullptr;
  if (machine == nullptr) return;
  all_.at(*replaced_)->clients.Act(*machine);
  context_.Count("recovery: requests to a cluster that was replaced");
}

void Generations::CheckOrigin(const model::Status& status) {
  if (!status.origin) return;
  const admin::v1::Origin& origin = current().origin;
  context_.Require(status.origin->point.revision == origin.point().revision() &&
                       status.origin->first_revision == origin.first_revision(),
                   "the status says that the data is from revision {}, but it is from {}",
                   status.origin->point.revision, origin.point().revision());
}

void Generations::CheckArchive(Revision least) {
  archive::TimelineSelector selector{.cluster = last_state_.cluster_id};
  model::WriteAncestry(last_state_.ancestry, selector.ancestry);
  engine::MemoryContent content;
  const std::unique_ptr<engine::Engine> engine = engine::MakeMemoryEngine(content);
  const auto restore = [&]() -> absl::StatusOr<archive::RestoredData> {
    const WallTime now(context_.world.now().time_since_epoch());
    QUORATE_ASSIGN_OR_RETURN(const auto restore_plan,
                             archive::PlanRestore(*platform_.bucket(), selector, {}, now));
    return archive::Replay({platform_.bucket()}, restore_plan, *engine,
                           [](uint64_t, uint64_t) { return absl::OkStatus(); });
  };
  const absl::StatusOr<archive::RestoredData> copy = restore();
  context_.Require(copy.ok(), "the archive cannot be restored: {}", Message(copy.status()));
  if (!copy.ok()) return;
  const Revision revision = copy->point.revision();
  context_.Require(revision >= least && HoldsRevision(*engine, current().history, revision),
                   "the archive ends at revision {}, and does not hold the cluster's data of {}",
                   revision, least);
  context_.Count("recovery: archives restored at the end");
}

}  // namespace quorate::simulation
