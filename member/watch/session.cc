#include "member/watch/session.h"

#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/etcd/roles.h"
#include "member/watch/hub.h"

namespace quorate::watch {
namespace {

using etcdserverpb::WatchCreateRequest;
using etcdserverpb::WatchResponse;

absl::Status CheckMayRead(const absl::StatusOr<store::Principal>& principal, etcd::KeyRange range) {
  QUORATE_RETURN_IF_ERROR(principal.status());
  return principal->MayRead(range) ? absl::OkStatus() : errors::PermissionDenied();
}

Watcher NewWatcher(const WatchCreateRequest& request) {
  Watcher watcher;
  watcher.id = request.watch_id();
  watcher.key = etcd::FirstKey(request);
  watcher.range_end = request.range_end();
  watcher.start = request.start_revision();
  watcher.fragment = request.fragment();
  watcher.progress_notify = request.progress_notify();
  watcher.event_options = etcd::EventOptionsOf(request);
  return watcher;
}

// Call it before sending the events of the revisions from `first` to `last`.
void RecordEvents(Watcher& watcher, Revision first, Revision last) {
  QUORATE_CHECK(
      first > watcher.sent_through,
      "a watch event is repeated, or a header ran ahead of it: revision={} sent_through={}", first,
      watcher.sent_through);
  QUORATE_CHECK(last >= first, "watch events are out of order: first={} last={}", first, last);
  watcher.sent_through = last;
  watcher.quiet = false;
}

// Call it before sending progress at `revision`.
void RecordProgress(Watcher& watcher, Revision revision) {
  QUORATE_CHECK(watcher.state != Watcher::State::kBehind,
                "progress is sent to a watcher that is behind: revision={} next={}", revision,
                watcher.next);
  watcher.sent_through = std::max(watcher.sent_through, revision);
}

}  // namespace

Session::Session(Hub& hub, api::Caller caller, etcd::WatchSink& sink)
    : hub_(hub),
      sink_(sink),
      caller_(std::move(caller)),
      user_(caller_),
      list_position_(hub.sessions_.insert(hub.sessions_.end(), this)) {}

Session::~Session() {
  for (auto& [id, watcher] : watchers_) hub_.Remove(watcher);
  hub_.sessions_.erase(list_position_);
  if (large_) hub_.DropPagesLater();
}

Revision Session::revision() const { return hub_.revision_; }

void Session::Handle(const etcdserverpb::WatchRequest& request) {
  if (request.has_create_request()) Create(request.create_request());
  if (request.has_cancel_request()) Cancel(request.cancel_request().watch_id(), "");
  if (request.has_progress_request()) progress_wanted_ = true;
  if (behind_.watchers.empty()) OnCaughtUp();
}

void Session::OnWritable() {
  if (!large_) return hub_.catch_up_.Wake(behind_);
  if (!hub_.halted_) large_->Continue();
}

size_t Session::max_unsplit_bytes() const {
  return sink_.takes_pieces() ? hub_.max_unsplit_bytes_ : SIZE_MAX;
}

void Session::Create(const WatchCreateRequest& request) {
  Watcher watcher = NewWatcher(request);
  const Revision before_start = etcd::ResumePoint(watcher.start, revision());
  if (const std::string rejection = Admit(watcher); !rejection.empty()) {
    return Respond(etcd::kNoWatcher, before_start, etcd::RejectedResponse(rejection));
  }
  const int64_t id = watcher.id;
  Respond(id, before_start, etcd::CreatedResponse());
  watcher.session = this;
  weight_ += watcher.weight();
  watcher.next = watcher.start == 0 ? revision() + 1 : watcher.start;
  watcher.sent_through = watcher.next - 1;
  hub_.Add(watchers_.emplace(id, std::move(watcher)).first->second);
}

absl::Status Session::Authorize(etcd::KeyRange range) {
  const absl::StatusOr<store::Principal> principal = hub_.store().auth().Identify(caller_);
  if (principal.ok() && principal->user() != nullptr) {
    user_.set_certificate_name(principal->user()->record.name());
    // A password change invalidates all tokens, so a valid token was issued for this password.
    if (caller_.certificate_name().empty()) password_ = principal->user()->record.password();
  }
  return CheckMayRead(principal, range);
}

absl::StatusOr<store::Principal> Session::IdentifyAgain() const {
  QUORATE_ASSIGN_OR_RETURN(const store::Principal principal, hub_.store().auth().Identify(user_));
  const store::User* user = principal.user();
  if (user == nullptr) return principal;
  if (password_ && *password_ != user->record.password()) return errors::InvalidToken();
  // A proxy must check its own watchers' permissions again before it forwards a later event. This
  // cancellation tells the proxy so, in order with the events. The proxy then resumes the watch.
  if (user->HasRole(etcd::kProxyRole)) return errors::AuthRevisionOld();
  return principal;
}

// Gives the watcher its id, or returns why the watcher is rejected.
std::string Session::Admit(Watcher& watcher) {
  if (watcher.start < 0) return errors::Compacted.text;
  if (const absl::Status status = Authorize(watcher.range()); !status.ok()) {
    sink_.OnDenied(status);
    return etcd::CancelReason(status);
  }
  if (watcher.range().empty()) return etcd::kEmptyRangeReason;
  std::string limit_error =
      etcd::WatcherLimitError(weight_ + watcher.weight(), hub_.weight_ + watcher.weight(),
                              hub_.replica().options().max_watchers);
  if (!limit_error.empty() && sink_.limited()) return limit_error;
  if (watcher.id != 0) return watchers_.contains(watcher.id) ? etcd::kDuplicateIdReason : "";
  while (watchers_.contains(next_id_)) ++next_id_;
  watcher.id = next_id_++;
  return "";
}

void Session::Cancel(int64_t id, const std::string& reason) {
  const auto found = watchers_.find(id);
  if (found == watchers_.end()) return;
  Watcher& watcher = found->second;
  const bool live = watcher.state == Watcher::State::kLive;
  Respond(id, live ? revision() : etcd::ResumePoint(watcher.next, revision()),
          etcd::CancelledResponse(reason));
  hub_.Remove(watcher);
  weight_ -= watcher.weight();
  watchers_.erase(found);
}

void Session::CheckPermissions() {
  const absl::StatusOr<store::Principal> principal = IdentifyAgain();
  for (auto next = watchers_.begin(); next != watchers_.end();) {
    const Watcher& watcher = next++->second;
    if (watcher.state == Watcher::State::kCompacted) continue;
    const absl::Status permitted = CheckMayRead(principal, watcher.range());
    if (!permitted.ok()) Cancel(watcher.id, etcd::CancelReason(permitted));
  }
  if (behind_.watchers.empty()) OnCaughtUp();
}

void Session::OnCompacted(Watcher& watcher) {
  watcher.state = Watcher::State::kCompacted;
  Respond(watcher.id, 0, etcd::CompactedResponse(hub_.store().history().compacted()));
}

void Session::SendEvents(Watcher& watcher, Revision first, Revision last, std::string_view events) {
  RecordEvents(watcher, first, last);
  const auto header_at = [this](Revision revision) { return hub_.EncodedHeader(revision); };
  etcd::SendFragments(sink_, header_at, watcher.id, last, events,
                      watcher.fragment ? hub_.fragment_bytes_ : 0);
}

void Session::SendLarge(Watcher& watcher, std::shared_ptr<const HistoryPage> page, size_t first) {
  const Revision revision = (*page)[first].revision;
  RecordEvents(watcher, revision, revision);
  LargeResponse::Envelope envelope;
  envelope.header = hub_.EncodedHeader(revision);
  envelope.earlier_header = hub_.EncodedHeader(revision - 1);
  etcd::AppendWatchId(watcher.id, envelope.id);
  large_ = std::make_shared<LargeResponse>(hub_.replica(), sink_, watcher, std::move(page), first,
                                           std::move(envelope), hub_.fragment_bytes_,
                                           [this] { OnPieceSent(); });
  large_->Continue();
}

void Session::OnPieceSent() {
  if (large_->done()) {
    large_.reset();
    hub_.DropPagesLater();
    for (const std::string& response : std::exchange(held_, {})) sink_.Send({response});
  }
  OnWritable();
}

// A progress request waits for the watchers that are behind. etcd would drop the request.
void Session::OnCaughtUp() {
  if (!std::exchange(progress_wanted_, false) || !MayPromiseProgress()) return;
  for (auto& [id, watcher] : watchers_) RecordProgress(watcher, revision());
  Respond(etcd::kNoWatcher, revision());
}

// Clients resume every watcher from the progress revision. That must not move a watcher back to
// before its start revision.
bool Session::MayPromiseProgress() const {
  bool any = false;
  for (const auto& [id, watcher] : watchers_) {
    if (watcher.state == Watcher::State::kCompacted) continue;
    if (watcher.start > revision()) return false;
    any = true;
  }
  return any;
}

void Session::NotifyProgress() {
  if (congested()) return;
  for (auto& [id, watcher] : watchers_) {
    const bool quiet = std::exchange(watcher.quiet, true);
    const bool current = watcher.state == Watcher::State::kLive && watcher.start <= revision();
    if (!watcher.progress_notify || !quiet || !current) continue;
    RecordProgress(watcher, revision());
    Respond(id, revision());
  }
}

void Session::Respond(int64_t id, Revision revision, WatchResponse response) {
  if (!large_) return etcd::SendResponse(sink_, hub_.Header(revision), id, std::move(response));
  held_.push_back(etcd::EncodeResponse(hub_.Header(revision), id, std::move(response)));
}

}  // namespace quorate::watch
