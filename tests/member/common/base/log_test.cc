#include "member/common/base/log.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "member/common/base/check.h"
#include "member/common/base/log_output.h"
#include "member/common/base/log_writer.h"

namespace quorate {
namespace {

std::string ReadThrough(int descriptor, std::string_view end) {
  std::string text;
  char buffer[4096];
  while (!text.ends_with(end)) {
    const ssize_t size = read(descriptor, buffer, sizeof buffer);
    if (size <= 0) break;
    text.append(buffer, size);
  }
  return text;
}

TEST(LogWriter, EveryLineIsWrittenOrCountedAndTheNewestAreKept) {
  constexpr int kLines = 4000;
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const auto writer =
      LogWriter::Start([&]() -> WriteLogLine { return std::bind_front(WriteLine, ends[1]); },
                       [](uint64_t count) { return std::string(count, '-') + "\n"; },
                       std::chrono::minutes(1))
          .value();
  for (int i = 0; i < kLines; ++i) writer->Add(std::string(1000, ' ') + "+\n");
  writer->Add("last\n");
  EXPECT_FALSE(writer->AwaitWritten(Instant::clock::now()));

  const std::string text = ReadThrough(ends[0], "last\n");
  EXPECT_EQ(std::ranges::count(text, '+') + std::ranges::count(text, '-'), kLines);
  EXPECT_LT(text.size(), 2 * LogWriter::kMaxQueuedBytes + (128 << 10));
  EXPECT_TRUE(writer->AwaitWritten(Instant::clock::now() + std::chrono::minutes(1)));
  close(ends[0]);
  close(ends[1]);
}

// Each of these runs in a process of its own.
void StartLog() { SetLogOutput(LogFormat::kConsole, {"stderr"}).IgnoreError(); }

void StartLogThatNobodyReads() {
  int ends[2];
  QUORATE_CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "no pipe");
  StartLog();
  for (int i = 0; i < 3000; ++i) LogWarning("filler text={}", std::string(1000, '.'));
}

TEST(LogDeathTest, AFatalMessageIsWritten) {
  EXPECT_EXIT((StartLog(), LogError("goodbye"), std::exit(3)), testing::ExitedWithCode(3),
              "Z error goodbye");
  EXPECT_DEATH((StartLog(), LogError("first"), FailCheck("f", 1, "x", "facts")),
               "first\nf:1: check failed: x: facts");
  const auto fail = []() noexcept { return std::string().at(1); };
  EXPECT_DEATH((StartLog(), fail()), "unhandled error: basic_string::at");
}

TEST(LogDeathTest, TheProcessEndsThoughNobodyReads) {
  EXPECT_EXIT((StartLogThatNobodyReads(), std::exit(3)), testing::ExitedWithCode(3), "");
  EXPECT_EXIT((StartLogThatNobodyReads(), FailCheck("f", 1, "x", "facts")),
              testing::KilledBySignal(SIGABRT), "");
}

}  // namespace
}  // namespace quorate
