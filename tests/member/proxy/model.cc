#include "tests/member/proxy/model.h"

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/api/auth.pb.h"
#include "member/common/api/kv.pb.h"
#include "member/common/api/lease.pb.h"
#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/etcd/watch_protocol.h"

namespace quorate::proxy {
namespace {

namespace pb = etcdserverpb;
using namespace std::chrono_literals;

template <typename Message>
Message Decoded(const std::string& bytes) {
  Message message;
  QUORATE_CHECK(message.ParseFromString(bytes), "not a {}", message.GetTypeName());
  return message;
}

}  // namespace

void FakeTime::Offload(WorkerQueue /*queue*/, Task work, Task done) {
  work();
  Defer(std::move(done));
}

void FakeTime::RunFor(Duration duration) {
  const Instant end = now_ + duration;
  while (!tasks_.empty() && tasks_.begin()->first <= end) {
    auto task = tasks_.extract(tasks_.begin());
    // No two things happen at the same instant on a real clock either.
    now_ = std::max(now_ + 1ns, task.key());
    task.mapped()();
  }
  now_ = std::max(now_ + 1ns, end);
}

bool Wants(const pb::WatchCreateRequest& request, const mvccpb::Event& event) {
  return etcd::KeyRange::Of(request).Contains(event.kv().key()) &&
         std::ranges::count(request.filters(), event.type() == mvccpb::Event::PUT
                                                   ? pb::WatchCreateRequest::NOPUT
                                                   : pb::WatchCreateRequest::NODELETE) == 0;
}

class ModelCluster::Handle final : public Upstream::Stream {
 public:
  explicit Handle(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}
  ~Handle() override { pipe_->over = true; }

  void Send(const google::protobuf::Message& request) override {
    pipe_->requests.push_back(request.SerializeAsString());
  }
  void HalfClose() override {}
  void Hold(bool hold) override { pipe_->held = hold; }

 private:
  const std::shared_ptr<Pipe> pipe_;
};

ModelCluster::ModelCluster(FakeTime& time, machines::SeededRandom& dice)
    : time_(time), dice_(dice) {
  Pump();
}

void ModelCluster::Write(const std::set<std::string>& keys, bool deleted, size_t value_bytes) {
  if (applied_ == revision_++) ++applied_;
  for (const std::string& key : keys) {
    mvccpb::Event& event = history_.emplace_back();
    event.mutable_kv()->set_key(key);
    event.mutable_kv()->set_mod_revision(revision_);
    if (const auto old = live_.extract(key)) *event.mutable_prev_kv() = old.mapped();
    if (deleted) {
      event.set_type(mvccpb::Event::DELETE);
    } else {
      event.mutable_kv()->set_value(std::string(value_bytes, 'v'));
      live_[key] = event.kv();
    }
  }
}

void ModelCluster::KillMember(Duration downtime, Revision lag) {
  ++deaths_;
  down_until_ = time_.Now() + downtime;
  applied_ = std::max({revision_ - lag, compacted_, Revision{1}});
  for (const std::shared_ptr<Pipe>& pipe : pipes_) {
    pipe->responses.clear();
    pipe->held = false;
    pipe->end = absl::UnavailableError("the member died");
  }
}

void ModelCluster::BecomeAnotherCluster() {
  ++id_;
  history_.clear();
  revision_ = 1;
  KillMember({});
}

std::string ModelCluster::LogIn(const std::string& user) {
  std::string token = fmt::format("token{}", tokens_.size());
  tokens_[token] = {user, time_.Now() + 1s};
  return token;
}

void ModelCluster::Permit(const std::string& user, std::optional<std::string> first) {
  readable_from_[user] = std::move(first);
  CountAuthChange();
}

void ModelCluster::ChangePassword(const std::string& user) {
  ++password_changes_[user];
  for (auto& [token, holder] : tokens_) {
    if (holder.first == user) holder.second = {};
  }
  CountAuthChange();
}

void ModelCluster::CountAuthChange() {
  ++auth_revision_;
  for (const std::shared_ptr<Pipe>& pipe : pipes_) {
    if (!quorate || !auth || !pipe->watch || tokens_.at(pipe->token).first != "proxy") continue;
    pipe->watch.reset();
    Respond(*pipe, 0, etcd::CancelledResponse(etcd::CancelReason(errors::AuthRevisionOld())));
  }
}

bool ModelCluster::MayRead(const std::string& user, const std::string& first_key) const {
  const auto found = readable_from_.find(user);
  return !auth || (found != readable_from_.end() && found->second && *found->second <= first_key);
}

size_t ModelCluster::PositionOf(Revision revision) const {
  const auto revision_of = [](const mvccpb::Event& event) { return event.kv().mod_revision(); };
  return std::ranges::lower_bound(history_, revision, {}, revision_of) - history_.begin();
}

size_t ModelCluster::watch_count() const {
  return std::ranges::count_if(pipes_, [](const auto& pipe) { return !pipe->over && pipe->watch; });
}

pb::ResponseHeader ModelCluster::Header() const {
  pb::ResponseHeader header;
  header.set_cluster_id(id_);
  header.set_revision(applied_);
  return header;
}

absl::StatusOr<std::string> ModelCluster::Identify(const std::string& token) const {
  if (!auth) return "";
  if (token.empty()) return errors::UserEmpty();
  const auto found = tokens_.find(token);
  if (found == tokens_.end() || found->second.second < time_.Now()) return errors::InvalidToken();
  return found->second.first;
}

absl::Status ModelCluster::Authorize(const std::string& token, const std::string& first_key) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string user, Identify(token));
  return MayRead(user, first_key) ? absl::OkStatus() : errors::PermissionDenied();
}

void ModelCluster::Call(std::string_view path, const Caller& caller,
                        const google::protobuf::Message& request, Reply<std::string_view> reply) {
  const Duration wait = std::max(Duration{}, down_until_ - time_.Now());
  time_.After(
      wait + dice_.Between(1ms, 20ms),
      [this, path = std::string(path), token = caller.token, bytes = request.SerializeAsString(),
       deaths = deaths_, reply = std::move(reply)]() mutable {
        time_.After(dice_.Between(1ms, 20ms), [this, response = Serve(path, token, bytes), deaths,
                                               reply = std::move(reply)]() mutable {
          if (deaths != deaths_) return reply(absl::UnavailableError("the member died"));
          if (!response.ok()) return reply(response.status());
          reply(std::string_view(*response));
        });
      });
}

absl::StatusOr<std::string> ModelCluster::Serve(std::string_view path, const std::string& token,
                                                const std::string& bytes) {
  if (path.ends_with("/Txn")) {
    QUORATE_RETURN_IF_ERROR(
        Authorize(token, Decoded<pb::TxnRequest>(bytes).failure(0).request_range().key()));
    pb::TxnResponse response;
    *response.mutable_header() = Header();
    return response.SerializeAsString();
  }
  if (path.ends_with("/Range") && !Decoded<pb::RangeRequest>(bytes).serializable()) {
    if (leaderless) return errors::TimedOut();
    pb::RangeResponse response;
    response.mutable_header()->set_revision(revision());
    return response.SerializeAsString();
  }
  if (path.ends_with("/Range")) {
    // Like the Txn before it, but the token's expiry between the two would only blur the checks.
    if (Decoded<pb::RangeRequest>(bytes).revision() < compacted_) return errors::Compacted();
    return "";
  }
  if (path == kPasswordVersionPath && !quorate) return absl::UnimplementedError("unknown service");
  if (leaderless) return errors::TimedOut();
  return ServeAuth(path, token, bytes);
}

absl::StatusOr<std::string> ModelCluster::ServeAuth(std::string_view path, const std::string& token,
                                                    const std::string& bytes) {
  if (path.ends_with("/Authenticate")) {
    const auto request = Decoded<pb::AuthenticateRequest>(bytes);
    if (!accepts_password || request.password() != kPassword) return errors::AuthFailed();
    pb::AuthenticateResponse response;
    response.set_token(LogIn(request.name()));
    return response.SerializeAsString();
  }
  const bool open_to_all = quorate && token.empty() && path.ends_with("/AuthStatus");
  if (!open_to_all) QUORATE_RETURN_IF_ERROR(Identify(token).status());
  if (path == kPasswordVersionPath) {
    admin::v1::PasswordVersionResponse response;
    const auto request = Decoded<admin::v1::PasswordVersionRequest>(bytes);
    response.set_version(std::to_string(password_changes_[request.name()]));
    return response.SerializeAsString();
  }
  if (path.ends_with("/UserGet")) {
    pb::AuthUserGetResponse response;
    response.add_roles(Decoded<pb::AuthUserGetRequest>(bytes).name());
    return response.SerializeAsString();
  }
  if (path.ends_with("/RoleGet")) {
    pb::AuthRoleGetResponse response;
    if (const auto first = readable_from_[Decoded<pb::AuthRoleGetRequest>(bytes).role()]) {
      authpb::Permission& permission = *response.add_perm();
      permission.set_key(*first);
      permission.set_range_end(std::string(1, '\0'));
    }
    return response.SerializeAsString();
  }
  pb::AuthStatusResponse response;
  *response.mutable_header() = Header();
  response.set_enabled(auth);
  response.set_authrevision(auth_revision_);
  return response.SerializeAsString();
}

std::unique_ptr<Upstream::Stream> ModelCluster::Open(std::string_view path, const Caller& caller,
                                                     OnMessage on_message, Done on_end) {
  pipes_.push_back(std::make_shared<Pipe>(
      Pipe{path == kWatchPath, caller.token, std::move(on_message), std::move(on_end)}));
  return std::make_unique<Handle>(pipes_.back());
}

void ModelCluster::Pump() {
  time_.After(20ms, [this] { Pump(); });
  applied_ = std::max(applied_, compacted_);
  if (applied_ < revision_ && dice_.Chance(0.2)) applied_ = revision_;
  pipes_.remove_if([](const auto& pipe) { return pipe->over; });
  for (const std::shared_ptr<Pipe>& pipe : std::vector(pipes_.begin(), pipes_.end())) {
    if (pipe->end || (time_.Now() >= down_until_ && dice_.Chance(0.7))) Advance(*pipe);
  }
}

void ModelCluster::Advance(Pipe& pipe) {
  // What the member said in an earlier round arrives first, so that messages cross.
  while (!pipe.over && !pipe.held && !pipe.responses.empty()) {
    const std::string response = std::move(pipe.responses.front());
    pipe.responses.pop_front();
    pipe.on_message(response);
  }
  if (pipe.end && pipe.responses.empty() && !std::exchange(pipe.over, true)) pipe.on_end(*pipe.end);
  if (pipe.watch && !pipe.end && pipe.responses.empty()) SendEvents(pipe);
  for (; !pipe.over && !pipe.end && !pipe.requests.empty(); pipe.requests.pop_front()) {
    const std::string& request = pipe.requests.front();
    pipe.is_watch ? OnWatchRequest(pipe, request) : OnRenewal(pipe, request);
  }
}

void ModelCluster::OnRenewal(Pipe& pipe, const std::string& bytes) {
  ++renewals;
  pb::LeaseKeepAliveResponse response;
  response.set_id(Decoded<pb::LeaseKeepAliveRequest>(bytes).id());
  response.set_ttl(renewals);
  if (forbidden_leases.contains(response.id())) {
    pipe.end = errors::PermissionDenied();
  } else {
    pipe.responses.push_back(response.SerializeAsString());
  }
}

void ModelCluster::OnWatchRequest(Pipe& pipe, const std::string& bytes) {
  const auto request = Decoded<pb::WatchRequest>(bytes);
  if (request.has_progress_request()) {
    if (pipe.watch && pipe.next > applied_ && pipe.watch->start_revision() <= applied_) {
      Respond(pipe, etcd::kNoWatcher);
    }
    return;
  }
  pb::WatchResponse response;
  response.set_created(true);
  if (const absl::Status status = Authorize(pipe.token, request.create_request().key());
      !status.ok()) {
    response.set_canceled(true);
    response.set_cancel_reason(etcd::CancelReason(status));
    return Respond(pipe, etcd::kNoWatcher, response);
  }
  pipe.watch = request.create_request();
  pipe.next = pipe.watch->start_revision();
  Respond(pipe, 0, response);
}

void ModelCluster::SendEvents(Pipe& pipe) {
  pb::WatchResponse response;
  if (pipe.next < compacted_) {
    pipe.watch.reset();
    response.set_canceled(true);
    response.set_compact_revision(compacted_);
    return Respond(pipe, 0, response);
  }
  if (pipe.next > applied_) return;
  const Revision end = std::min(applied_, pipe.next + dice_.Below(20)) + 1;
  for (size_t i = PositionOf(pipe.next), last = PositionOf(end); i < last; ++i) {
    if (Wants(*pipe.watch, history_[i])) *response.add_events() = history_[i];
  }
  if (reverses_events)
    std::reverse(response.mutable_events()->pointer_begin(),
                 response.mutable_events()->pointer_end());
  pipe.next = end;
  if (!response.events().empty()) Respond(pipe, 0, response);
}

void ModelCluster::SendPeriodicProgress() {
  for (const std::shared_ptr<Pipe>& pipe : pipes_) {
    if (pipe->watch && !pipe->end && pipe->next == applied_ + 1 &&
        pipe->watch->start_revision() <= applied_) {
      Respond(*pipe, 0);
    }
  }
}

void ModelCluster::SendEarlyProgress() {
  for (const std::shared_ptr<Pipe>& pipe : pipes_) {
    if (pipe->watch && !pipe->end) Respond(*pipe, etcd::kNoWatcher);
  }
}

void ModelCluster::Respond(Pipe& pipe, int64_t id, pb::WatchResponse response) {
  *response.mutable_header() = Header();
  response.set_watch_id(id);
  pipe.responses.push_back(response.SerializeAsString());
}

}  // namespace quorate::proxy
