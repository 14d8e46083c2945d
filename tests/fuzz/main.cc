// libFuzzer's entry point.
//
//   quorate-fuzz                                  lists the targets
//   quorate-fuzz --target=NAME FOLDER [-FLAG...]  adds the seeds to a corpus, and fuzzes from it
//   quorate-fuzz --target=NAME FILE...            runs those inputs
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "member/common/base/check.h"
#include "member/common/base/disk.h"
#include "member/common/base/log.h"
#include "tests/fuzz/targets.h"

namespace {

const quorate::fuzz::Target* chosen = nullptr;

void WriteSeeds(const std::string& corpus) {
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    const absl::Status written =
        quorate::SystemDisk().Replace(corpus, fmt::format("seed-{}", ++number), seed);
    QUORATE_CHECK(written.ok(), "{}", written.ToString());
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::vector<std::string> arguments(*argv + 1, *argv + *argc);
  for (const quorate::fuzz::Target& target : quorate::fuzz::Targets()) {
    if (arguments.empty()) fmt::print("{}\n", target.name);
    if (std::ranges::count(arguments, fmt::format("--target={}", target.name)) > 0)
      chosen = &target;
  }
  if (arguments.empty()) std::exit(EXIT_SUCCESS);
  if (chosen == nullptr) {
    fmt::print(stderr, "give --target=NAME; with no arguments, this program lists the names\n");
    std::exit(EXIT_FAILURE);
  }
  quorate::SetLogLevel(quorate::LogLevel::kOff);
  if (arguments.size() > 1 && std::filesystem::is_directory(arguments[1])) WriteSeeds(arguments[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  chosen->run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
