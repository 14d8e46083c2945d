// Histories whose verdict is known.
#include <gmock/gmock.h>

#include <sstream>

#include "tests/linearizability/check.h"
#include "tests/linearizability/text.h"

namespace quorate::linearizability {
namespace {

using testing::HasSubstr;

std::string Verdict(const std::string& text) {
  std::istringstream stream(text);
  const absl::StatusOr<History> history = Parse(stream);
  const absl::Status status = history.ok() ? Check(*history) : history.status();
  return status.ok() ? "ok" : std::string(Message(status));
}

TEST(Checker, AcceptsEveryKindOfLine) {
  EXPECT_EQ(Verdict(R"(
      c1 10 20 put a x -> 2 [ ]
      c2 15 30 get a..c -> 2 [ a=x@2 ]
      c1 21 40 if a@2 if b@0 delete a put b y else get a -> 3 [ a=x@2 ] [ ]
      c2 41 50 if a=x put a z else get b -> 3 failed [ b=y@3 ]
      c2 51 60 stale get a -> 2 [ a=x@2 ]
      # Its outcome is unknown.
      c3 45 99 put c z
      watch w1 a..z 2
      event 25 2 a=x
      event 42 3 a b=y)"),
            "ok");
}

TEST(Checker, NamesALineThatItCannotRead) {
  for (const char* line : {"c 1", "c 1 x get a", "c 1 2 put a", "c 1 2 get a -> 1 [", "event 1 2",
                           "c 1 2 take a", "c 1 2 get a -> 1 [ a=x ]"}) {
    EXPECT_THAT(Verdict(std::string("\n") + line), HasSubstr("line 2 ")) << line;
  }
}

TEST(Checker, AReadMayMissOnlyAWriteThatItOverlaps) {
  const std::string write = "c1 10 20 put a x -> 2 [ ]\n";
  EXPECT_EQ(Verdict(write + "c2 20 30 get a -> 1 [ ]"), "ok");
  EXPECT_EQ(Verdict(write + "c2 21 30 get a -> 1 [ ]"),
            "an operation missed a revision that was seen before it was called:\n"
            "  c1 10 20 put a x -> 2 [ ]\n"
            "  c2 21 30 get a -> 1 [ ]");
}

TEST(Checker, AnUnknownWriteMayComeLateOrNever) {
  const std::string start = "c1 1 2 put a x\nc2 3 4 put a y -> 2 [ ]\n";
  EXPECT_EQ(Verdict(start + "c2 5 6 get a -> 2 [ a=y@2 ]"), "ok");
  EXPECT_EQ(Verdict(start + "c2 5 6 get a -> 3 [ a=x@3 ]"), "ok");
}

TEST(Checker, FindsTheOrderOfWritesThatNobodySaw) {
  EXPECT_EQ(Verdict(R"(
      c1 1 2 delete a
      c2 1 2 put b y
      c3 1 2 put a x
      c4 1 2 put c z
      c5 3 4 get a..z -> 3 [ ])"),
            "ok");
}

TEST(Checker, KeepsAnUnknownWriteForTheRevisionThatOnlyItFits) {
  EXPECT_EQ(Verdict(R"(
      c1 1 2 put a x -> 2 [ ]
      c2 3 4 delete a
      c3 3 4 if a=x delete a
      c1 5 6 put a y -> 4 [ ]
      c1 7 8 get a -> 5 [ ])"),
            "ok");
}

struct Wrong {
  const char* name;
  const char* explanation;
  const char* text;
};

constexpr Wrong kWrong[] = {
    {"ReadsGoBack", "missed a revision",
     "c1 1 9 put a x -> 2 [ ]\nc2 2 3 get a -> 2 [ a=x@2 ]\nc3 4 5 get a -> 1 [ ]"},
    {"LostWrite", "the model answers 2 [ a=x@2 ]",
     "c1 1 2 put a x -> 2 [ ]\nc1 3 4 get a -> 2 [ ]"},
    {"SplitBrain", "two writes got one revision",
     "c1 1 2 put a x -> 2 [ ]\nc2 1 2 put b y -> 2 [ ]"},
    {"WritesOutOfOrder", "reached before it was called",
     "c1 1 2 put a x -> 3 [ ]\nc2 3 4 put a y -> 2 [ ]"},
    {"WriteWithoutARevision", "no such revision", "c1 1 2 put a x -> 1 [ ]"},
    {"BothSwapsWin", "the model answers 2 failed",
     "c1 1 4 if a@0 put a x -> 2 [ ]\nc2 1 4 if a@0 put a y -> 3 [ ]"},
    {"SwapFailsWithoutCause", "the model answers 2 [ ]", "c1 1 2 if a@0 put a x -> 1 failed"},
    {"HalfATransaction", "the model answers 2 [ a=x@2 b=x@2 ]",
     "c1 1 4 put a x put b x -> 2 [ ] [ ]\nc2 2 3 get a..z -> 2 [ a=x@2 ]"},
    {"HalfAnUnknownTransaction", "the model answers",
     "c1 1 4 put a x put b x\nc2 2 3 get a..z -> 2 [ a=x@2 ]"},
    {"DeletedKeyReturns", "the model answers 3 [ ]",
     "c1 1 2 put a x -> 2 [ ]\nc1 3 4 delete a -> 3 [ a=x@2 ]\nc1 5 6 get a -> 3 [ a=x@2 ]"},
    {"ValueFromNowhere", "no operation can have made revision 2",
     "c1 1 2 put a x\nc2 3 4 get a -> 2 [ a=y@2 ]"},
    {"ValueFromTheFuture", "no operation can have made revision 2",
     "c2 1 2 get a -> 2 [ a=x@2 ]\nc1 3 4 put a x"},
    {"UnknownWriteAppliedTwice", "take effect twice",
     "c1 1 2 put a x\nc2 3 4 put a y -> 3 [ ]\nc2 5 6 get a -> 4 [ a=x@4 ]"},
    {"StaleReadOfWhatNeverWas", "the model answers 1 [ ]",
     "c1 1 2 put a x -> 2 [ ]\nc2 3 4 stale get a -> 1 [ a=x@1 ]"},
    {"WatchSkips", "watch w a 2 got []",
     "c 1 2 put a x -> 2 [ ]\nc 3 4 put a y -> 3 [ ]\nwatch w a 2\nevent 5 3 a=y"},
    {"WatchRepeats", "went back after revision 2",
     "c 1 2 put a x -> 2 [ ]\nwatch w a 2\nevent 3 2 a=x\nevent 4 2 a=x"},
    {"WatchStartsEarly", "went back", "c 1 2 put a x -> 2 [ ]\nwatch w a 3\nevent 3 2 a=x"},
    {"WatchGetsHalfARevision", "got [a=x]",
     "c 1 2 put a x put b x -> 2 [ ] [ ]\nwatch w a..z 2\nevent 3 2 a=x"},
    {"WatchLeavesItsRange", "got [b=x]", "c 1 2 put b x -> 2 [ ]\nwatch w a 2\nevent 3 2 b=x"},
    {"ProgressPassesAnEvent", "got []", "c 1 2 put a x -> 2 [ ]\nwatch w a 2\nevent 3 2"},
    {"WatchesDisagree", "no operation can have made revision 2",
     "c 1 2 put a x\nd 1 2 put a y\nwatch v a 2\nevent 3 2 a=x\nwatch w a 2\nevent 3 2 a=y"},
    {"WatchSeesWhatIsThenLost", "missed a revision",
     "c 1 2 put a x\nwatch w a 2\nevent 3 2 a=x\nc 4 5 get a -> 1 [ ]"},
};

TEST(Checker, ExplainsHistoriesThatAreWrong) {
  for (const auto& [name, explanation, text] : kWrong) {
    EXPECT_THAT(Verdict(text), HasSubstr(explanation)) << name;
  }
}

TEST(Checker, SaysSoWhenItGivesUp) {
  std::string text = "c 3 4 get z -> 13 [ z=never@1 ]\n";
  for (int i = 0; i < 12; ++i) text += "c 1 2 put a " + std::to_string(i) + "\n";
  EXPECT_THAT(Verdict(text), HasSubstr("gave up"));
}

}  // namespace
}  // namespace quorate::linearizability
