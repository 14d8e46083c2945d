#include "tests/switchover/site.h"

#include "member/service/auth_service.h"
#include "member/service/backend.h"
#include "member/service/cluster_service.h"
#include "member/service/follow_service.h"
#include "member/service/kv_service.h"
#include "member/service/lease_service.h"
#include "member/service/maintenance_service.h"
#include "member/service/snapshot_service.h"
#include "tests/member/backup/etcd_snapshot/fixtures.h"
#include "tests/switchover/wire.h"

namespace quorate::switchover {
namespace {

using machines::Machine;

class SimulatedLink final : public follow::Link {
 public:
  SimulatedLink(Machine& machine, Site& own, Site& source)
      : wire_(source, &own, &machine),
        credential_(wire_, machine.host().environment().clock, "", {}) {}

  proxy::Upstream& upstream() override { return wire_; }
  proxy::Credential& credential() override { return credential_; }
  void RequireCluster(uint64_t /*cluster*/) override {}
  void Learn(const etcdserverpb::MemberListResponse& /*members*/) override {}
  std::string Failures() const override { return ""; }
  absl::Status CheckCredentials() const override { return absl::OkStatus(); }

 private:
  Wire wire_;
  proxy::Credential credential_;
};

}  // namespace

Process::Process(Machine& machine, follow::Connectors connectors)
    : machine(machine),
      probes(machine.host().environment().executor, &machine.host(), std::chrono::seconds(1)),
      watches(machine.host()),
      standby(machine.host(), std::move(connectors), /*quiet_time=*/std::chrono::seconds(1)),
      backend(service::MemberBackend(machine.host(), probes, machine.options())) {
  host::Host& host = machine.host();
  service::AddKvService(router, host);
  service::AddWatchService(router, watches);
  service::AddLeaseService(router, host);
  service::AddAuthService(router, host);
  service::AddClusterService(router, host);
  service::AddMaintenanceService(router, host);
  service::AddSnapshotService(router, host);
  service::AddFollowService(router, host, standby);
}

Site::Site(machines::World& world, ClusterId id) : world_(world), id_(id) {
  for (int i = 0; i < 3; ++i) machines_.push_back(&world.AddMachine());
}

follow::Connectors Site::ConnectorsFor(Machine& machine) {
  follow::Connectors connectors{
      .disk = scratch_,
      .scratch_folder = "/" + machine.name(),
      .create_engine =
          [this](const std::string&) {
            return engine::MakeMemoryEngine(scratch_engines_.emplace_back());
          },
      .open_file =
          [this](const std::string& path) -> absl::StatusOr<std::unique_ptr<etcd_snapshot::Input>> {
        QUORATE_ASSIGN_OR_RETURN(std::string bytes, scratch_.Read(path));
        return std::make_unique<etcd_snapshot::StringInput>(std::move(bytes));
      }};
  if (source_ == nullptr) return connectors;
  connectors.source = "the other site";
  connectors.link = std::make_shared<SimulatedLink>(machine, *this, *source_);
  return connectors;
}

void Site::Bootstrap() {
  std::vector<api::Member> voters;
  for (const Machine* machine : machines_) voters.push_back(machine->Describe(api::Member::VOTER));
  StartAll();
  for (const Machine* machine : machines_) {
    QUORATE_CHECK(machine->host().Bootstrap(id_, machine->id(), voters).ok(), "no bootstrap");
  }
}

void Site::StartAll() {
  for (Machine* machine : machines_) {
    if (machine->on()) continue;
    machine->Start();
    processes_[machine->id()] = std::make_shared<Process>(*machine, ConnectorsFor(*machine));
  }
}

std::shared_ptr<Process> Site::ProcessOn(const Machine& machine) const {
  const auto found = processes_.find(machine.id());
  return found == processes_.end() ? nullptr : found->second;
}

Machine* Site::Leader() const {
  Machine* leader = nullptr;
  for (Machine* machine : machines_) {
    if (!machine->serving() || machine->replica()->core().leader() != machine->id()) continue;
    if (leader == nullptr || machine->replica()->core().term() > leader->replica()->core().term()) {
      leader = machine;
    }
  }
  return leader;
}

}  // namespace quorate::switchover
