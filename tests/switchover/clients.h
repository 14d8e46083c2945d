#pragma once

#include <array>
#include <list>
#include <string>

#include "member/common/api/kv.pb.h"
#include "member/common/api/watch.pb.h"
#include "tests/switchover/wire.h"

namespace quorate::switchover {

// Clients that use the members of both sites at random, and record what they see in the format of
// tests/linearizability/text.h.
class Clients {
 public:
  Clients(Site& east, Site& west) : world_(east.world()), sites_{&east, &west} {}

  // Until then, they use only the east.
  void UseBothSites() { site_count_ = 2; }
  void Start();
  // Calls that are under way go on.
  void Stop() { stopped_ = true; }

  bool idle() const { return calling_ == 0; }
  int acknowledged() const { return acknowledged_; }
  // The watcher has seen every revision up to this.
  int64_t witnessed() const { return witnessed_; }
  std::string Text() const { return calls_ + events_; }

 private:
  Wire& Anywhere();
  int64_t Now() const { return world_.now().time_since_epoch().count(); }
  void Act(int client);
  void Watch();
  void OnEvents(std::string_view bytes);

  machines::World& world_;
  const std::array<Site*, 2> sites_;
  std::array<Wire, 2> wires_{Wire(*sites_[0]), Wire(*sites_[1])};
  size_t site_count_ = 1;
  // The last revision at which each key was seen.
  std::map<std::string, int64_t> seen_;
  std::unique_ptr<proxy::Upstream::Stream> watch_;
  std::string calls_;
  std::string events_;
  int64_t witnessed_ = 1;
  int values_ = 0;
  int calling_ = 0;
  int acknowledged_ = 0;
  bool stopped_ = false;
};

}  // namespace quorate::switchover
