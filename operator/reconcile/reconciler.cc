#include "operator/reconcile/reconciler.h"

#include <absl/strings/ascii.h>

#include "member/common/base/log.h"
#include "operator/model/json.h"
#include "operator/plan/plan.h"
#include "operator/plan/status/recovery_status.h"
#include "operator/plan/status/status.h"
#include "operator/reconcile/accounts.h"
#include "operator/reconcile/act.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/observe.h"
#include "operator/reconcile/requests.h"
#include "operator/reconcile/security.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;
using model::Step;

// No watch reports on the members, so they are asked: most often just after an act, when the answer
// that the next step needs is about to come.
constexpr Duration kShortestPause = 20ms;
constexpr Duration kLongestPauseWhileWaiting = 500ms;
constexpr Duration kPauseWhenSettled = 2s;

// While steps follow each other at once, the status is not written for each.
constexpr Duration kStatusInterval = 500ms;

kube::Client Guarded(const Environment& environment, std::stop_token stop) {
  kube::ClientOptions options = environment.client.options();
  options.may_write = environment.may_act;
  options.stop = std::move(stop);
  return environment.client.With(std::move(options));
}

// A warning whose times or counts have moved on is still the same warning.
bool ShowsWarning(const Json& resource, const std::string& warning) {
  const auto words = [](std::string text) {
    std::erase_if(text, absl::ascii_isdigit);
    return text;
  };
  const Json& shown = At(resource, "/status/backup/warnings");
  return std::any_of(shown.begin(), shown.end(),
                     [&](const Json& each) { return words(each) == words(warning); });
}

}  // namespace

Reconciler::Reconciler(const Environment& environment, kube::Key key, std::string uid,
                       std::stop_token stop, std::function<void()> wake)
    : environment_(environment),
      key_(std::move(key)),
      uid_(std::move(uid)),
      stop_(std::move(stop)),
      store_(Guarded(environment, stop_), environment.caches, key_),
      members_(environment.dispatcher, environment.clock, std::move(wake)),
      archivist_(members_, store_, environment.clock),
      acted_at_(environment.clock.Now()) {}

Duration Reconciler::Pass() {
  absl::StatusOr<Duration> pause;
  try {
    pause = TryPass();
  } catch (const Json::exception& error) {
    // One cluster's odd object must not end the process that serves all the others.
    pause = absl::InternalError(error.what());
  }
  if (pause.ok()) {
    failed_passes_ = 0;
    return *pause;
  }
  const bool ending = absl::IsNotFound(pause.status()) || absl::IsCancelled(pause.status());
  if (!ending) {
    LogWarning("cannot observe, will retry cluster={}/{} cause={}", key_.ns, key_.name,
               Message(pause.status()));
  }
  return kube::Backoff(++failed_passes_);
}

absl::StatusOr<Duration> Reconciler::TryPass() {
  glanced_ = false;
  if (std::unique_ptr<Lull> lull = std::move(lull_)) {
    if (const std::optional<Duration> pause = Glance(*lull)) {
      lull_ = std::move(lull);
      glanced_ = true;
      return *pause;
    }
  }
  if (!std::exchange(has_read_, true)) {
    // The thread remembers what it has made of each certificate.
    environment_.first_readings->Take(
        stop_, [&] { LookAtKubernetes(/*live=*/false, environment_.clock.Now()).IgnoreError(); });
  }
  absl::StatusOr<Duration> pause = absl::CancelledError("stopping");
  environment_.full_passes->Take(stop_, [&] { pause = FullPass(); });
  return pause;
}

// It waits for members without a turn, so any number of them may fall silent and delay nobody.
std::optional<Duration> Reconciler::Glance(Lull& lull) {
  const Instant now = environment_.clock.Now();
  View& view = lull.view();
  Recall(view.observed, now);
  if (!lull.Covers(view.observed.now) || KubernetesHasChanged(view, now)) return std::nullopt;
  view.observed.reports = members_.Inspect(view);
  if (AccountsHaveChanged(view, members_)) return std::nullopt;
  if (!plan::ChangedBackups(view.observed).empty()) return std::nullopt;
  const Step step = plan::Plan(view.observed);
  if (IsAct(step) || !lull.Shows(step) || !environment_.may_act()) return std::nullopt;
  members_.HintAddresses(view, /*unsettled=*/!std::holds_alternative<model::Settled>(step));
  archivist_.ProbeSource(view);
  return Pause(step);
}

bool Reconciler::KubernetesHasChanged(const View& view, Instant now) {
  bool changed = !store_.StillShows(view.snapshot) || view.surroundings.HaveChanged();
  if (!changed && secret_reader_.IsDue(now)) {
    environment_.full_passes->Take(stop_, [&] { changed = secret_reader_.Refresh(store_, now); });
  }
  return changed;
}

absl::StatusOr<Duration> Reconciler::FullPass() {
  const Instant now = environment_.clock.Now();
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<View> view, Look(/*live=*/false, now));
  Step step = plan::Plan(view->observed);
  if (plan::NeedsLiveRead(step)) {
    QUORATE_ASSIGN_OR_RETURN(view, Look(/*live=*/true, now));
    step = plan::Plan(view->observed);
  }
  if (!environment_.may_act()) return kPauseWhenSettled;

  if (view->observed.state) {
    members_.HintAddresses(*view, /*unsettled=*/!std::holds_alternative<model::Settled>(step));
  }
  if (!IsAct(step)) {
    setbacks_.Rest(now);
    view->observed.setbacks = setbacks_.At(now);
    archivist_.ServeBackups(*view);
    archivist_.ProbeSource(*view);
  }
  if (!IsAct(step) || now - shown_at_ >= kStatusInterval) Show(*view, step);
  if (IsAct(step) && environment_.may_act()) Take(step, *view);
  if (!IsAct(step) && store_.StillShows(view->snapshot)) lull_ = Lull::After(std::move(view));
  return Pause(step);
}

absl::StatusOr<std::unique_ptr<View>> Reconciler::Look(bool live, Instant now) {
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<View> view, LookAtKubernetes(live, now));
  if (!view->observed.state) return view;
  // The members may take seconds, and hundreds of passes may be waiting for theirs.
  view->snapshot.Fold();
  view->observed.reports = members_.Inspect(*view);
  ObserveAccounts(*view, members_);
  return view;
}

absl::StatusOr<std::unique_ptr<View>> Reconciler::LookAtKubernetes(bool live, Instant now) {
  QUORATE_ASSIGN_OR_RETURN(Snapshot snapshot, live ? store_.ReadLive() : store_.Read());
  const kube::Object resource = snapshot.Find(kCluster, key_.name);
  if (!resource || kube::UidOf(*resource) != uid_) return absl::NotFoundError("it was deleted");
  QUORATE_ASSIGN_OR_RETURN(
      std::unique_ptr<View> view,
      Observe(std::move(snapshot), key_.name, environment_.caches, live ? &store_ : nullptr));
  model::Observed& observed = view->observed;
  observed.default_image = environment_.member_image;
  observed.cluster.pull_secrets = environment_.pull_secrets;
  observed.domain = environment_.domain;
  Recall(observed, now);
  if (observed.state) ObserveSecurity(*view, store_, secret_reader_, now);
  return view;
}

void Reconciler::Recall(model::Observed& observed, Instant now) {
  observed.entropy = random_.Next();
  observed.setbacks = setbacks_.At(now);
  observed.acknowledged = acknowledged_;
  archivist_.Recall(observed);
  observed.now = std::chrono::floor<std::chrono::seconds>(environment_.clock.Wall());
}

void Reconciler::Show(const View& view, const Step& next) {
  if (view.observed.cluster.deleting && IsAct(next)) return;
  const Json& resource = *view.snapshot.Find(kCluster, key_.name);
  const model::Status summary = plan::Summarize(view.observed, next);
  ShowRequests(view, summary, store_);
  ShowAccounts(view, store_);
  const Json status = model::WriteStatus(summary, resource, view.observed.now);
  if (status == At(resource, "/status")) return;
  shown_at_ = environment_.clock.Now();
  if (const absl::Status written = store_.SetStatus(kCluster, resource, status); !written.ok()) {
    if (absl::IsAborted(written) || absl::IsCancelled(written)) return;
    return LogWarning("cannot write the status cluster={}/{} cause={}", key_.ns, key_.name,
                      Message(written));
  }
  for (const Json& warning : At(status, "/backup/warnings")) {
    if (!ShowsWarning(resource, warning)) Announce({"BackupWarning", warning, /*warning=*/true});
  }
  // An outage and a disagreement are no steps, and would otherwise leave no Event.
  for (const Json& condition : status["conditions"]) {
    const std::string reason = condition["reason"];
    const std::string type = condition["type"];
    const bool grave = (type == "Available" && reason == "QuorumLost") ||
                       (type == "BackupsCurrent" && reason == "StoreFailing") ||
                       (type == "MembershipVerified" && reason == "MembersDisagree");
    if (grave && TextAt(ConditionOf(resource, type), "/reason") != reason) {
      Announce({reason, condition["message"], /*warning=*/true});
    }
  }
}

void Reconciler::Take(const Step& step, const View& view) {
  const std::string description = Describe(step);
  const absl::Status result = Act(step, view, store_, members_, archivist_);
  if (absl::IsCancelled(result)) return;
  const Instant now = environment_.clock.Now();
  if (setbacks_.Record(description, result, now)) {
    Announce({"StepFailed",
              fmt::format("cannot {}: {}", description, setbacks_.At(now).at(description).message),
              /*warning=*/true});
  }
  if (!result.ok()) {
    return LogInfo("step not taken cluster={}/{} step=\"{}\" cause={}", key_.ns, key_.name,
                   description, Message(result));
  }
  LogInfo("step taken cluster={}/{} step=\"{}\"", key_.ns, key_.name, description);
  acted_at_ = now;
  if (const auto* change = std::get_if<model::ChangeMembership>(&step)) {
    acknowledged_ = change->change.request_id;
  }
  if (const std::optional<model::Notice> notice = NoticeOf(step)) Announce(*notice);
}

void Reconciler::Announce(const model::Notice& notice) {
  LogInfo("event cluster={}/{} reason={} note=\"{}\"", key_.ns, key_.name, notice.reason,
          notice.message);
  environment_.events.Record({.kind = kCluster,
                              .key = key_,
                              .uid = uid_,
                              .warning = notice.warning,
                              .reason = notice.reason,
                              .action = "Reconcile",
                              .note = notice.message});
}

Duration Reconciler::Pause(const Step& step) const {
  if (IsAct(step)) return {};
  const Instant now = environment_.clock.Now();
  if (std::holds_alternative<model::Settled>(step) && setbacks_.At(now).empty()) {
    return kPauseWhenSettled;
  }
  return std::clamp((now - acted_at_) / 10, kShortestPause, kLongestPauseWhileWaiting);
}

}  // namespace quorate::reconcile
