#include "operator/plan/views.h"

#include "operator/plan/queries/cluster.h"

namespace quorate::plan {
namespace {

template <typename Wanted, typename Either>
std::optional<Wanted> Only(const Either& result) {
  const Wanted* wanted = std::get_if<Wanted>(&result);
  return wanted != nullptr ? std::optional(*wanted) : std::nullopt;
}

std::unique_ptr<const Observed> CopyWith(Observed observed, State state) {
  observed.state = std::move(state);
  return std::make_unique<const Observed>(std::move(observed));
}

}  // namespace

std::variant<WithoutState, WithState> CheckState(const Observed& observed) {
  if (!observed.state) return WithoutState(observed);
  return WithState(observed);
}

// A deposed leader may not know it yet, so the highest term wins.
std::variant<WithoutLeader, WithLeader> CheckLeader(const WithState& cluster) {
  std::optional<WithLeader> newest;
  for (const Member& member : cluster.state().members) {
    const Report* report = ServingReport(cluster, member.id);
    if (report == nullptr || !LeadsAQuorum(*report)) continue;
    if (!newest || report->term > newest->leader().term) {
      newest = WithLeader(cluster, member, *report);
    }
  }
  if (!newest) return WithoutLeader(cluster);
  return *newest;
}

std::variant<Busy, Idle> CheckOperation(const WithLeader& cluster) {
  if (cluster.state().operation) return Busy(cluster);
  return Idle(cluster);
}

std::optional<Bootstrapping> IfBootstrapping(const WithState& cluster) {
  if (cluster.state().bootstrapped || !cluster.state().operation) return std::nullopt;
  return Bootstrapping(cluster);
}

std::optional<WithState> IfState(const Observed& observed) {
  return Only<WithState>(CheckState(observed));
}

std::optional<WithLeader> IfLeader(const WithState& cluster) {
  return Only<WithLeader>(CheckLeader(cluster));
}

std::optional<WithLeader> IfLeader(const Observed& observed) {
  const std::optional<WithState> cluster = IfState(observed);
  return cluster ? IfLeader(*cluster) : std::nullopt;
}

std::optional<Busy> IfBusy(const WithLeader& cluster) {
  return Only<Busy>(CheckOperation(cluster));
}

Hypothetical::Hypothetical(Observed observed, State state)
    : Hypothetical(CopyWith(std::move(observed), std::move(state))) {}

Hypothetical::Hypothetical(std::unique_ptr<const Observed> copy)
    : WithState(*copy), copy_(std::move(copy)) {}

}  // namespace quorate::plan
