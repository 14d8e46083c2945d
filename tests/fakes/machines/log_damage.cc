#include "tests/fakes/machines/log_damage.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace quorate::machines {
namespace {

std::vector<std::string> SegmentsWithFrames(Machine& machine) {
  std::vector<std::string> paths;
  for (const std::string& name : machine.disk().List("/data/wal").value_or(paths)) {
    const std::string path = JoinPath("/data/wal", name);
    if (name.ends_with(".wal") && !machine.disk().Read(path)->empty()) paths.push_back(path);
  }
  return paths;
}

}  // namespace

size_t LogTailBytes(Machine& machine) {
  const std::vector<std::string> paths = SegmentsWithFrames(machine);
  return paths.empty() ? 0 : machine.disk().Read(paths.back())->find_last_not_of('\0') + 1;
}

void LoseLogTail(Machine& machine, size_t kept, bool zeroed) {
  const std::vector<std::string> paths = SegmentsWithFrames(machine);
  if (paths.empty()) return;
  std::string bytes = machine.disk().Read(paths.back()).value();
  const size_t size = bytes.size();
  if (paths.size() == 1) {
    const auto* header = reinterpret_cast<const unsigned char*>(bytes.data());
    kept = std::max<size_t>(kept, 32 + boost::endian::load_little_u32(header));
  }
  bytes.resize(std::min(size, zeroed ? (kept + 511) / 512 * 512 : kept));
  if (zeroed) bytes.resize(size);
  machine.disk().Overwrite(paths.back(), bytes);
}

}  // namespace quorate::machines
