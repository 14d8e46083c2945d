// A hub in front of a model cluster, and clients that check all responses against the cluster's
// history.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "member/proxy/hub.h"
#include "member/proxy/session.h"
#include "tests/member/proxy/model.h"

namespace quorate::proxy {

struct Harness;

class CheckingClient final : private Client {
 public:
  // One watcher, as its client knows it.
  struct View {
    bool ended() const { return end.has_value(); }

    etcdserverpb::WatchCreateRequest request;
    int64_t id = -1;
    // All events before this have arrived.
    Revision next = 0;
    int events = 0;
    int notices = 0;
    // The response that refused or cancelled it.
    std::optional<etcdserverpb::WatchResponse> end;
    Instant last_event_at;
  };

  CheckingClient(Harness& harness, std::string user, std::string token);

  View& Watch(const etcdserverpb::WatchCreateRequest& request);
  View& Watch(const std::string& key, Revision start = 0);
  void Cancel(const View& view);
  void RequestProgress();
  // It takes this many more bytes, and is then congested.
  void Allow(int64_t bytes);

  const std::string& user() const { return user_; }
  // The proxy has recorded its login, which a failure of the cluster can prevent.
  bool known() const { return !session_.user().empty(); }
  const std::list<View>& views() const { return views_; }
  const std::vector<Revision>& progress() const { return progress_; }
  const absl::Status& outcome() const { return outcome_; }
  // The first event that the watcher should have had by now and has not. Null if there is none.
  const mvccpb::Event* NextMissingEvent(const View& view) const;

 private:
  void Send(std::initializer_list<std::string_view> parts) override;
  bool congested() const override { return allowance_ <= 0 || !outcome_.ok(); }
  void HoldInput(bool hold) override;
  void Finish(const absl::Status& status) override { outcome_.Update(status); }

  void Request(etcdserverpb::WatchRequest request);
  void DeliverRequests();
  void OnCreated(const etcdserverpb::WatchResponse& response);
  void OnEvents(View& view, const etcdserverpb::WatchResponse& response);
  void OnProgress(View& view, Revision revision);
  void ExpectResumable(const View& view, const etcdserverpb::WatchResponse& response) const;

  Harness& harness_;
  const std::string user_;
  int64_t allowance_ = INT64_MAX;
  bool held_ = false;
  std::deque<etcdserverpb::WatchRequest> requests_;
  std::list<View> views_;
  std::deque<View*> uncreated_;
  std::map<int64_t, View*> by_id_;
  std::vector<Revision> progress_;
  absl::Status outcome_;
  Session session_;
  net::LifetimeToken lifetime_;
};

struct Harness {
  struct Options {
    uint64_t seed = 1;
    bool auth = true;
    bool credential = true;
    bool quorate = false;
    Hub::Options hub;
  };

  explicit Harness(const Options& options);

  // With auth on, it logs in first: through the proxy or, with `at_member`, directly at a member.
  CheckingClient& Connect(const std::string& user, bool at_member = false);

  FakeTime time;
  machines::SeededRandom dice;
  ModelCluster cluster;
  const KeySpace keys{""};
  Credential credential;
  Hub hub;
  std::list<CheckingClient> clients;
};

}  // namespace quorate::proxy
