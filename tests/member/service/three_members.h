#pragma once

#include <gmock/gmock.h>

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"

namespace quorate::service {

// Real replicas in a simulated world. The first leads.
class ThreeMembers {
 public:
  explicit ThreeMembers(const replica::Options& options = {}) : world_(1, options) {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& machine : world_.machines()) {
      machine->Start();
      machine->host().Bootstrap(machines::World::kCluster, machine->id(), voters).IgnoreError();
    }
    world_.RunFor(std::chrono::seconds(5));
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    Settle();
  }

  machines::World& world() { return world_; }
  host::Host& host(uint64_t id) { return world_.machine(MemberId{id}).host(); }
  replica::Replica& replica(uint64_t id) { return *world_.machine(MemberId{id}).replica(); }
  void Settle() { world_.RunFor(std::chrono::milliseconds(300)); }

  // Makes a request, given in text, and waits for its answer.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(uint64_t id,
                               void (*handler)(replica::Replica&, api::Caller, Request,
                                               Reply<Response>),
                               const std::string& request) {
    std::optional<absl::StatusOr<Response>> response;
    handler(replica(id), {}, FromText<Request>(request),
            [&](absl::StatusOr<Response> reply) { response.emplace(std::move(reply)); });
    QUORATE_CHECK(
        response || world_.RunUntil([&] { return response.has_value(); }, std::chrono::minutes(1)),
        "no answer to {}", request);
    return *std::move(response);
  }

 private:
  machines::World world_;
};

}  // namespace quorate::service
