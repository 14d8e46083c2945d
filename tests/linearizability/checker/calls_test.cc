// Histories with leases, locks, access and compaction, whose verdict is known.
#include <gmock/gmock.h>

#include <sstream>

#include "tests/linearizability/check.h"
#include "tests/linearizability/text.h"

namespace quorate::linearizability {
namespace {

std::string Judge(const std::string& text) {
  std::istringstream stream(text);
  const absl::StatusOr<History> history = Parse(stream);
  const absl::Status status = history.ok() ? Check(*history) : history.status();
  return status.ok() ? "ok" : std::string(Message(status));
}

// Two histories that share their start, and differ as little as they can.
struct Twins {
  const char* name;
  const char* start;
  const char* right;
  const char* wrong;
  const char* explanation;
};

constexpr char kLeased[] = "c 10 11 grant L 100 -> yes\nc 12 13 attach a x L -> 2 [ ]\n";
constexpr char kBidders[] = "c 1 2 grant A 100 -> yes\nd 1 2 grant B 100 -> yes\n";
constexpr char kHeld[] =
    "c 1 2 grant A 100 -> yes\nd 1 2 grant B 100 -> yes\nc 3 4 lock m/A\n"
    "c 5 6 lock m/A -> yes 2\n";
constexpr char kAllowed[] = "c 1 2 allow u -> yes\n";
constexpr char kWritten[] = "c 1 2 put a x -> 2 [ ]\nc 3 4 put a y -> 3 [ ]\n";
constexpr char kCompacted[] =
    "c 1 2 put a x -> 2 [ ]\nc 3 4 put a y -> 3 [ ]\nc 10 12 compact 3 -> yes 3\n";

constexpr Twins kTwins[] = {
    {"StaleComparison", kWritten, "d 5 6 if a=x -> 3 failed", "d 5 6 if a=x -> 2",
     "missed a revision"},
    {"FalseComparison", kWritten, "d 5 6 if a@3 -> 3", "d 5 6 if a@2 -> 3", "answers 3 failed"},
    {"HeaderPassesAnEvent", kWritten,
     "watch w a 2\nevent 5 2 a=x\nevent 5 2\nwatch w a 3\nevent 6 3 a=y",
     "watch w a 2\nevent 5 2 a=x\nevent 5 3\nwatch w a 4", "watch w a 2 got []"},

    {"LeaseEndsEarly", kLeased, "c 109 110 probe L -> no", "c 108 109 probe L -> no",
     "lease was missing before it could end"},
    {"RenewalIsForgotten", kLeased, "c 50 51 renew L\nc 120 121 renew L -> no",
     "c 50 51 renew L -> yes\nc 120 121 renew L -> no", "missing before it could end"},
    {"RevocationFindsNothing", kLeased, "c 14 15 revoke L\nc 20 21 revoke L -> no",
     "c 20 21 revoke L -> no", "missing before it could end"},
    {"LeasedKeyGoesEarly", kLeased, "c 109 110 get a -> 3 [ ]", "c 108 109 get a -> 3 [ ]",
     "no operation can have made revision 3"},
    {"LeaseTakesAKeyThatLeftIt", kLeased,
     "c 14 15 put a y -> 3 [ ]\nc 200 201 get a -> 3 [ a=y@3 ]",
     "c 14 15 put a y -> 3 [ ]\nc 200 201 get a -> 4 [ ]", "no operation can have made revision 4"},
    {"LeaseTakesHalfItsKeys", kLeased, "c 14 15 attach b y L -> 3 [ ]\nc 200 201 get a..z -> 4 [ ]",
     "c 14 15 attach b y L -> 3 [ ]\nc 200 201 get a..z -> 4 [ b=y@3 ]", "the model answers 4 [ ]"},
    {"KeyOutlivesRevocation", kLeased, "c 20 21 revoke L -> yes 3", "c 20 21 revoke L -> yes 2",
     "key a outlived its lease"},
    {"KeyOutlivesExpiry", kLeased, "c 200 201 leases -> yes 3", "c 200 201 leases -> yes 2",
     "key a outlived its lease"},
    {"KeyJoinsARevokedLease", kLeased, "c 20 21 revoke L -> yes 4\nd 19 23 attach b y L -> 3 [ ]",
     "c 20 21 revoke L -> yes 3\nd 19 23 attach b y L -> 4 [ ]", "key b outlived its lease"},
    {"RevokedLeaseIsRenewed", kLeased, "c 20 21 revoke L -> yes 3\nd 21 23 renew L -> yes",
     "c 20 21 revoke L -> yes 3\nd 22 23 renew L -> yes", "lease was found after its end"},
    {"ListLacksANewLease", "c 10 11 grant L 100 -> yes\n", "d 11 13 leases -> yes 1",
     "d 12 13 leases -> yes 1", "missing before it could end"},
    {"ListHasARevokedLease", "c 10 11 grant L 100 -> yes\nc 12 14 revoke L -> yes 1\n",
     "d 13 16 leases -> yes 1 L", "d 15 16 leases -> yes 1 L", "found after its end"},
    {"ListIsOfAnOldRevision", kLeased, "d 14 15 leases -> yes 2 L", "d 14 15 leases -> yes 1 L",
     "missed a revision"},
    {"LeaseFromNowhere", "c 10 11 grant L 100\n", "d 5 10 leases -> yes 1 L",
     "d 5 9 leases -> yes 1 L", "found before it began"},

    {"TwoHolders", kHeld, "c 8 20 unlock m/A -> yes 4\nd 7 9 lock m/B -> yes 4",
     "c 10 20 unlock m/A\nd 7 9 lock m/B -> yes 4", "two clients held one lock"},
    {"LockPassesOnBeforeTheLeaseEnds", kHeld, "d 90 91 renew B -> yes\nd 7 101 lock m/B -> yes 4",
     "d 90 91 renew B -> yes\nd 7 100 lock m/B -> yes 4", "two clients held one lock"},
    {"CancelledCallTakesTheKeyOfItsRetry", kBidders,
     "c 3 4 lock m/A\nc 5 6 lock m/A -> yes 4\nwatch w m..n 2\nevent 7 2 m/A=\nevent 7 3 m/A",
     "c 3 4 lock m/A\nc 5 6 lock m/A -> yes 2\nwatch w m..n 2\nevent 7 2 m/A=\nevent 7 3 m/A",
     "no operation can have made revision 3"},
    {"LockJumpsTheQueue", kBidders,
     "c 3 4 lock m/A\nd 3 6 lock m/B -> yes 3\nwatch w m..n 2\nevent 7 2 m/B=\nevent 7 3 m/A=",
     "c 3 4 lock m/A\nd 3 6 lock m/B -> yes 3\nwatch w m..n 2\nevent 7 2 m/A=\nevent 7 3 m/B=",
     "not first in its queue"},
    {"UnlockDoesNothing", kHeld, "c 8 9 unlock m/A -> yes 3", "c 8 9 unlock m/A -> yes 2",
     "outlived its Unlock"},

    {"AccessAfterItsEnd", kAllowed, "c 3 5 deny u -> yes\nd 5 7 use u -> yes",
     "c 3 5 deny u -> yes\nd 6 7 use u -> yes", "access was found after its end"},
    {"AccessReturns", kAllowed, "c 3 4 deny u\nd 5 6 use u -> yes\nd 7 8 use u -> no",
     "c 3 4 deny u\nd 5 6 use u -> no\nd 7 8 use u -> yes", "access was found after its end"},
    {"RefusalWithoutCause", kAllowed, "d 2 4 use u -> no", "d 3 4 use u -> no",
     "access was missing before it could end"},
    {"AccessFromNowhere", kAllowed, "d 3 4 use v -> no", "d 3 4 use v -> yes",
     "access was found before it began"},

    {"ReadIgnoresACompaction", kCompacted, "d 11 14 reread 2 -> yes 3", "d 13 14 reread 2 -> yes 3",
     "ignored a compaction"},
    {"ReadInventsACompaction", kCompacted, "d 13 14 reread 2 -> no", "d 13 14 reread 3 -> no",
     "nobody had asked for"},
    {"ReadForeseesACompaction", kCompacted, "d 8 10 reread 2 -> no", "d 8 9 reread 2 -> no",
     "nobody had asked for"},
    {"WatchIgnoresACompaction", kCompacted, "c 13 14 put a z -> 4 [ ]\nd 15 16 rewatch 2 -> yes 3",
     "c 13 14 put a z -> 4 [ ]\nd 15 16 rewatch 2 -> yes 4", "ignored a compaction"},
    {"WatchInventsACompaction", kCompacted, "d 13 14 rewatch 2 -> no 3",
     "d 13 14 rewatch 3 -> no 3", "nobody had asked for"},
    {"WatchNamesAnotherCompaction", kCompacted, "d 13 14 rewatch 1 -> no 3",
     "d 13 14 rewatch 1 -> no 2", "nobody had asked for"},
    {"CompactionGoesBack", kCompacted, "d 13 14 compact 2 -> no", "d 13 14 compact 2 -> yes 3",
     "ignored a compaction"},
    {"CompactionIsRefusedWithoutCause", kWritten, "c 5 6 compact 3\nd 7 8 compact 3 -> no",
     "d 7 8 compact 3 -> no", "nobody had asked for"},
};

TEST(CheckerOfCalls, TellsEachWrongHistoryFromItsRightTwin) {
  for (const auto& [name, start, right, wrong, explanation] : kTwins) {
    EXPECT_EQ(Judge(std::string(start) + right), "ok") << name;
    EXPECT_THAT(Judge(std::string(start) + wrong), testing::HasSubstr(explanation)) << name;
  }
}

TEST(CheckerOfCalls, LocksOfDifferentNamesAreIndependent) {
  EXPECT_EQ(Judge(std::string(kHeld) + "d 7 9 lock n/B -> yes 3"), "ok");
}

TEST(CheckerOfCalls, WritesWhatItReads) {
  const std::string text =
      "c 1 2 attach a x L -> 2 [ ]\nc 1 2 grant L 9 -> yes\nc 1 2 renew L -> no\nc 1 2 probe L\n"
      "c 1 2 leases -> yes 4 L M\nc 1 2 lock m/L -> yes 3\nc 1 2 rewatch 2 -> no 3\n";
  std::istringstream stream(text);
  const absl::StatusOr<History> history = Parse(stream);
  ASSERT_EQ(history.status(), absl::OkStatus());
  EXPECT_EQ(ToText(*history), text);
}

TEST(CheckerOfCalls, NamesALineThatItCannotRead) {
  for (const char* line : {"c 1 2 grant L", "c 1 2 use", "c 1 2 use u -> maybe", "c 1 2 compact x",
                           "c 1 2 revoke L -> yes 3 M", "c 1 2 attach a x"}) {
    EXPECT_THAT(Judge(line), testing::HasSubstr("line 1 ")) << line;
  }
}

}  // namespace
}  // namespace quorate::linearizability
