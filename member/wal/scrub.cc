#include "member/wal/scrub.h"

#include <vector>

#include "member/wal/frame.h"
#include "member/wal/segment.h"

namespace quorate::wal {
namespace {

// Where a segment's valid frames end, and what follows them.
struct ValidPrefix {
  uint64_t end = 0;
  bool full = false;  // The last frame is the empty frame that closes a segment.
  bool only_zeros_follow = false;
};

class LogScrub {
 public:
  LogScrub(const Wal::Options& options, ReadThrottle throttle,
           absl::FunctionRef<absl::Status()> await_append)
      : options_(options), throttle_(throttle), await_append_(await_append) {}

  absl::Status Run() const {
    QUORATE_ASSIGN_OR_RETURN(const auto names, SystemDisk().List(options_.directory));
    for (const std::string& name : names) {
      absl::Status checked;
      if (const std::optional<uint64_t> number = SegmentNumber(name)) {
        checked = CheckSegment(*number);
      } else if (const std::optional<Segment> kept = ParseKeptName(name)) {
        checked = CheckKept(kept->number, JoinPath(options_.directory, name));
      }
      const bool trimmed = absl::IsNotFound(checked) || absl::IsAborted(checked);
      if (!checked.ok() && !trimmed) return checked;
    }
    return absl::OkStatus();
  }

 private:
  std::string PathOf(uint64_t number) const {
    return JoinPath(options_.directory, SegmentName(number));
  }

  absl::StatusOr<uint64_t> SizeOf(uint64_t number) const {
    QUORATE_ASSIGN_OR_RETURN(const auto file, UncachedFile::Open(PathOf(number), throttle_));
    return file->size();
  }

  absl::StatusOr<ValidPrefix> ReadFrames(uint64_t number, const std::string& path) const {
    QUORATE_ASSIGN_OR_RETURN(const auto file, UncachedFile::Open(path, throttle_));
    QUORATE_ASSIGN_OR_RETURN(const std::string bytes, file->Read(0, file->size()));
    const uint64_t salt = SegmentSalt(number, options_.salt);
    for (uint64_t offset = 0;;) {
      const Frame frame = DecodeFrame(bytes, salt, offset);
      if (frame.kind != Frame::Kind::kValid) {
        return ValidPrefix{.end = offset, .only_zeros_follow = frame.kind == Frame::Kind::kEnd};
      }
      if (frame.payload.empty()) return ValidPrefix{.end = frame.end, .full = true};
      offset = frame.end;
    }
  }

  absl::Status CheckKept(uint64_t number, const std::string& path) const {
    QUORATE_ASSIGN_OR_RETURN(const ValidPrefix prefix, ReadFrames(number, path));
    return prefix.full ? absl::OkStatus() : Damaged(path, prefix.end);
  }

  absl::Status CheckSegment(uint64_t number) const {
    // The next segment is created before this one is closed, but is written to only afterwards.
    const bool must_be_full = SizeOf(number + 1).value_or(0) > 0;
    QUORATE_ASSIGN_OR_RETURN(const ValidPrefix prefix, ReadFrames(number, PathOf(number)));
    if (prefix.full) return CheckNextSegmentExists(number);
    if (!must_be_full) {
      if (prefix.only_zeros_follow) return absl::OkStatus();
      // The write at that offset had started, so after the wait it is complete or never will be.
      QUORATE_RETURN_IF_ERROR(await_append_());
      QUORATE_ASSIGN_OR_RETURN(const ValidPrefix later, ReadFrames(number, PathOf(number)));
      if (later.end > prefix.end) return absl::OkStatus();
    }
    return Damaged(PathOf(number), prefix.end);
  }

  // Segments are trimmed oldest first, so the next segment must exist while this one does.
  absl::Status CheckNextSegmentExists(uint64_t number) const {
    if (!absl::IsNotFound(SizeOf(number + 1).status())) return absl::OkStatus();
    QUORATE_RETURN_IF_ERROR(SizeOf(number).status());
    return Missing(PathOf(number + 1));
  }

  const Wal::Options& options_;
  const ReadThrottle throttle_;
  const absl::FunctionRef<absl::Status()> await_append_;
};

}  // namespace

absl::Status Scrub(const Wal::Options& options, ReadThrottle throttle,
                   absl::FunctionRef<absl::Status()> await_append) {
  return LogScrub(options, throttle, await_append).Run();
}

}  // namespace quorate::wal
