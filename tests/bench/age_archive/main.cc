// Writes the archive that a cluster leaves after hours of steady writes, into a folder. The member
// and its shipper are the real ones, and only time is simulated.
//
//   age-archive FOLDER HOURS WRITES_PER_SECOND KEYS
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "member/backup/archive/writing/shipper.h"
#include "member/common/base/check.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/memory_bucket.h"

namespace quorate {
namespace {

using namespace std::chrono_literals;

constexpr int kValueWords = 16;
// The simulated engine takes time for each record that it holds.
constexpr int kSecondsBetweenCompactions = 10;

void Write(machines::World& world, replica::Replica& replica, int hours, int rate, int keys) {
  int written = 0;
  for (int second = 1; second <= hours * 3600; ++second) {
    for (int i = 0; i < rate; ++i) {
      api::Command command = replica::OwnCommand();
      command.mutable_put()->set_key(fmt::format("key/{}", written++ % keys));
      for (int word = 0; word < kValueWords; ++word) {
        *command.mutable_put()->mutable_value() += fmt::format("{:016x}", world.rng().Next());
      }
      replica.Propose(std::move(command), [](const auto&) {});
    }
    if (second % kSecondsBetweenCompactions == 0) {
      api::Command command = replica::OwnCommand();
      command.mutable_compact()->set_revision(replica.store().history().revision());
      replica.Propose(std::move(command), [](const auto&) {});
    }
    world.RunFor(1s);
  }
}

void Age(const std::filesystem::path& folder, int hours, int rate, int keys) {
  SetLogLevel(LogLevel::kOff);
  const auto bucket = std::make_shared<MemoryBucket>();
  std::optional<archive::Shipper> shipper;
  machines::World world(1, {});
  machines::Machine& machine = world.AddMachine();
  machine.Start();
  const absl::Status begun = machine.host().Bootstrap(machines::World::kCluster, machine.id(),
                                                      {machine.Describe(api::Member::VOTER)});
  QUORATE_CHECK(begun.ok(), "the member does not start: {}", Message(begun));
  // With no snapshot but the first, a restore must read every change.
  shipper.emplace(machine.host(), archive::Settings{.schedule = *Schedule::Parse("@every 8760h")},
                  bucket);
  world.RunFor(10s);
  Write(world, *machine.replica(), hours, rate, keys);
  world.RunFor(3s);
  for (const auto& [key, bytes] : bucket->Contents()) {
    std::filesystem::create_directories((folder / key).parent_path());
    std::ofstream(folder / key, std::ios::binary) << bytes;
  }
}

}  // namespace
}  // namespace quorate

int main(int count, char** arguments) {
  QUORATE_CHECK(count == 5, "usage: {} FOLDER HOURS WRITES_PER_SECOND KEYS", arguments[0]);
  quorate::Age(arguments[1], std::stoi(arguments[2]), std::stoi(arguments[3]),
               std::stoi(arguments[4]));
}
