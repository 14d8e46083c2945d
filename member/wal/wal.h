#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "member/common/api/raft.pb.h"
#include "member/common/base/disk.h"
#include "member/common/base/ids.h"
#include "member/wal/mark.h"

namespace quorate::wal {

// What a log held when it was opened.
struct WalContents {
  api::HardState state;
  // The entries follow this index. The state machine must have come at least this far.
  LogIndex base{};
  std::deque<api::Entry> entries;
  // As last saved. Later entries add to it.
  api::TermHistory terms;
  // The furthest that the log has reached. If that is past its end, the tail was torn by a crash or
  // has been lost since, and nothing on this disk can tell which.
  api::Position reach;
  // The voters at that point.
  std::vector<MemberId> voters;
};

// The durable copy of one member's Raft log, term and vote. Use it from one thread at a time.
//
// It is a run of numbered segment files. Each write is one frame (frame.h) that holds an
// api::LogWrite, so it survives a crash whole or not at all. A full segment ends in an empty
// frame, which tells a lost last segment from one that never was. The mark (mark.h) does the same
// for the frames at the end of the last segment.
class Wal {
 public:
  struct Options {
    std::string directory;
    // Ties the files to their owner: with another salt they read as damaged.
    uint64_t salt = 0;
    uint64_t segment_bytes = 16 << 20;
  };

  // Makes a new log that holds `first`, in place of whatever is in the directory.
  static absl::Status Create(Disk& disk, const Options& options, const api::LogWrite& first);

  // Opens the log, and fills `contents`. It ends before an incomplete last write. If the mark
  // covers that write, its bytes are kept in a file beside the segment. A missing log, or damage
  // anywhere else, returns DataLoss and changes no file.
  static absl::StatusOr<std::unique_ptr<Wal>> Open(Disk& disk, const Options& options,
                                                   WalContents& contents);

  // As Open, but it changes no file. After DataLoss, `contents` has what came before the damage.
  static absl::Status Read(Disk& disk, const Options& options, WalContents& contents);

  // After OK, `write` survives power loss. After an error the disk's state is unknown: stop.
  absl::Status Append(const api::LogWrite& write);

  // Writes and syncs without changing anything, to show that the disk still works.
  absl::Status Probe() { return mark_->Rewrite(); }

  // Deletes old segments, given that the state machine has durably applied `index`. The entry at
  // `index` stays, so that a restart can tell whether the later ones belong to that state.
  absl::Status TrimThrough(LogIndex index);

 private:
  struct Segment {
    uint64_t number;
    // The highest index that a write to it named.
    LogIndex highest{};
  };

  // What reading the log finds, besides its contents.
  struct ScanResult {
    // The last whole frame.
    uint64_t number = 0;
    uint64_t offset = 0;
    std::string bytes;
    // What follows that frame, without the zeros at its end.
    std::string torn;
    bool marked = false;
    // The mark that the frames alone imply, and the one to go on with.
    api::LogMark read;
    api::LogMark mark;
  };

  Wal(Disk& disk, Options options) : disk_(disk), options_(std::move(options)) {}

  absl::Status Scan(WalContents& contents, ScanResult& scan);
  absl::Status ReadMark(WalContents& contents, ScanResult& scan) const;
  absl::Status Repair(const ScanResult& scan);
  absl::StatusOr<std::vector<uint64_t>> ListSegments() const;
  absl::StatusOr<bool> ReadSegment(uint64_t number, WalContents& contents, ScanResult& scan);
  absl::Status StartSegment(uint64_t number);
  absl::Status WriteFrame(std::string_view payload);
  absl::Status RemoveSegment(uint64_t number);
  void TrackWrite(const api::LogWrite& write);
  std::string Path(uint64_t number) const;

  Disk& disk_;
  const Options options_;
  std::deque<Segment> segments_;
  // The last segment, the end of its frames, and the end of the zeros after them.
  std::unique_ptr<File> file_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
  std::optional<Mark> mark_;
  // The latest that was written, and whether the last segment has yet to be given it.
  api::TermHistory terms_;
  bool preamble_due_ = true;
};

}  // namespace quorate::wal
