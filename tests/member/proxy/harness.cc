#include "tests/member/proxy/harness.h"

#include <gtest/gtest.h>

#include "member/common/base/log.h"

namespace quorate::proxy {

Harness::Harness(const Options& options)
    : dice(options.seed),
      cluster(time, dice),
      credential(cluster, time, options.credential ? "proxy" : "",
                 [] { return ModelCluster::kPassword; }),
      hub(time, time, cluster, credential, keys, options.hub) {
  SetLogLevel(LogLevel::kOff);
  cluster.auth = options.auth;
  cluster.quorate = options.quorate;
  for (const char* user : {"proxy", "alice", "bob"}) cluster.Permit(user, "");
  time.RunFor(std::chrono::milliseconds(300));
}

CheckingClient& Harness::Connect(const std::string& user, bool at_member) {
  const std::string token = cluster.auth ? cluster.LogIn(user) : "";
  bool logged_in = !cluster.auth || at_member;
  if (!logged_in) hub.OnLogin(token, user, [&] { logged_in = true; });
  while (!logged_in) time.RunFor(std::chrono::milliseconds(5));
  return clients.emplace_back(*this, user, token);
}

CheckingClient::CheckingClient(Harness& harness, std::string user, std::string token)
    : harness_(harness), user_(std::move(user)), session_(harness.hub, {std::move(token)}, *this) {}

CheckingClient::View& CheckingClient::Watch(const etcdserverpb::WatchCreateRequest& create) {
  uncreated_.push_back(&views_.emplace_back(View{create}));
  etcdserverpb::WatchRequest request;
  *request.mutable_create_request() = create;
  Request(request);
  return views_.back();
}

CheckingClient::View& CheckingClient::Watch(const std::string& key, Revision start) {
  etcdserverpb::WatchCreateRequest request;
  request.set_key(key);
  request.set_start_revision(start);
  return Watch(request);
}

void CheckingClient::Cancel(const View& view) {
  etcdserverpb::WatchRequest request;
  request.mutable_cancel_request()->set_watch_id(view.id);
  Request(request);
}

void CheckingClient::RequestProgress() {
  etcdserverpb::WatchRequest request;
  request.mutable_progress_request();
  Request(request);
}

void CheckingClient::Allow(int64_t bytes) {
  allowance_ = bytes;
  DeliverRequests();
  if (!congested()) session_.OnWritable();
}

void CheckingClient::HoldInput(bool hold) {
  held_ = hold;
  if (!hold) harness_.time.Defer(lifetime_.Guard([this] { DeliverRequests(); }));
}

void CheckingClient::Request(etcdserverpb::WatchRequest request) {
  requests_.push_back(std::move(request));
  DeliverRequests();
}

void CheckingClient::DeliverRequests() {
  for (; !held_ && !congested() && !requests_.empty(); requests_.pop_front()) {
    session_.Handle(requests_.front());
  }
}

const mvccpb::Event* CheckingClient::NextMissingEvent(const View& view) const {
  const std::vector<mvccpb::Event>& history = harness_.cluster.history();
  for (size_t i = harness_.cluster.PositionOf(view.next); i < history.size(); ++i) {
    if (Wants(view.request, history[i])) return &history[i];
  }
  return nullptr;
}

void CheckingClient::Send(std::initializer_list<std::string_view> parts) {
  if (!outcome_.ok()) return;
  std::string bytes;
  for (const std::string_view part : parts) bytes += part;
  allowance_ -= std::ssize(bytes);
  etcdserverpb::WatchResponse response;
  ASSERT_TRUE(response.ParseFromString(bytes));
  ASSERT_TRUE(response.has_header());
  if (response.created()) return OnCreated(response);
  if (response.watch_id() == etcd::kNoWatcher) {
    progress_.push_back(response.header().revision());
    for (const auto& [id, view] : by_id_) OnProgress(*view, progress_.back());
    return;
  }
  const auto found = by_id_.find(response.watch_id());
  ASSERT_NE(found, by_id_.end()) << response.ShortDebugString();
  View& view = *found->second;
  if (response.canceled()) {
    view.end = response;
    by_id_.erase(found);
  } else if (response.events().empty()) {
    EXPECT_TRUE(view.request.progress_notify());
    ++view.notices;
    OnProgress(view, response.header().revision());
  } else {
    OnEvents(view, response);
  }
  ExpectResumable(view, response);
}

// Some clients resume after the revision of any header.
void CheckingClient::ExpectResumable(const View& view,
                                     const etcdserverpb::WatchResponse& response) const {
  if (const mvccpb::Event* missing = NextMissingEvent(view)) {
    EXPECT_GT(missing->kv().mod_revision(), response.header().revision())
        << "a header overtook an event: " << response.ShortDebugString().substr(0, 200);
  }
}

void CheckingClient::OnCreated(const etcdserverpb::WatchResponse& response) {
  ASSERT_FALSE(uncreated_.empty());
  View& view = *uncreated_.front();
  uncreated_.pop_front();
  const Revision start = view.request.start_revision();
  view.next = start != 0 ? start : response.header().revision() + 1;
  ExpectResumable(view, response);
  if (response.canceled()) {
    view.end = response;
    return;
  }
  view.id = response.watch_id();
  EXPECT_TRUE(by_id_.emplace(view.id, &view).second) << "id " << view.id << " is in use";
}

// A response must hold whole revisions, and exactly the events that come next.
void CheckingClient::OnEvents(View& view, const etcdserverpb::WatchResponse& response) {
  const std::vector<mvccpb::Event>& history = harness_.cluster.history();
  const Revision end = response.events().rbegin()->kv().mod_revision() + 1;
  int count = 0;
  for (size_t i = harness_.cluster.PositionOf(view.next); i < harness_.cluster.PositionOf(end);
       ++i) {
    if (!Wants(view.request, history[i])) continue;
    mvccpb::Event expected = history[i];
    if (!view.request.prev_kv()) expected.clear_prev_kv();
    ASSERT_LT(count, response.events_size()) << "missed " << expected.ShortDebugString();
    ASSERT_EQ(response.events(count++).SerializeAsString(), expected.SerializeAsString());
  }
  ASSERT_EQ(count, response.events_size()) << "an event came twice";
  view.next = end;
  view.events += count;
  view.last_event_at = harness_.time.Now();
}

// A client resumes after `revision`.
void CheckingClient::OnProgress(View& view, Revision revision) {
  EXPECT_GE(revision + 1, view.next) << "progress took a watcher back";
  if (const mvccpb::Event* missing = NextMissingEvent(view)) {
    EXPECT_GT(missing->kv().mod_revision(), revision) << "progress overtook an event";
  }
  view.next = revision + 1;
}

}  // namespace quorate::proxy
