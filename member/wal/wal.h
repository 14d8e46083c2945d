#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "member/common/api/raft.pb.h"
#include "member/common/base/disk.h"
#include "member/common/base/ids.h"
#include "member/wal/catalog.h"
#include "member/wal/mark.h"

namespace quorate::wal {

// What a log held when it was opened.
struct WalContents {
  api::HardState state;
  // The entries follow this index. The state machine must have applied at least this index.
  LogIndex base{};
  std::deque<api::Entry> entries;
  // The term history as last saved. Later entries extend it.
  api::TermHistory terms;
  // The furthest position that the log ever reached. If that is past the log's end, the tail was
  // either torn by a crash or lost later. This disk alone cannot tell which.
  api::Position reach;
  // The voters at that point.
  std::vector<MemberId> voters;
};

// Whether a file of this name belongs to the log in its directory.
bool IsLogFile(const std::string& name);

// The durable copy of one member's Raft log, term and vote. Use it from one thread at a time,
// except where a method says otherwise.
//
// The WAL is a sequence of numbered segment files. Each write is one frame (frame.h) that holds an
// api::LogWrite, so a write is atomic in a crash. A full segment ends in an empty frame, so the
// loss of the last segment can be detected. The mark (mark.h) detects the loss of frames at the end
// of the last segment.
//
// A segment that only other members need is *kept*: it gets another name, and Open does not read
// it.
class Wal {
 public:
  struct Options {
    std::string directory;
    // Ties the files to their owner: with another salt they read as damaged.
    uint64_t salt = 0;
    uint64_t segment_bytes = 16 << 20;
  };

  // Makes a new log that holds `first`, in place of any log in the directory. Other files stay.
  static absl::Status Create(Disk& disk, const Options& options, const api::LogWrite& first);

  // Opens the log, and fills `contents`. An incomplete last write is dropped. If the mark covers
  // that write, its bytes are kept in a file next to the segment. A missing log, or damage anywhere
  // else, returns DataLoss and changes no file.
  static absl::StatusOr<std::unique_ptr<Wal>> Open(Disk& disk, const Options& options,
                                                   WalContents& contents);

  // As Open, but it changes no file. After DataLoss, `contents` has what came before the damage.
  static absl::Status Read(Disk& disk, const Options& options, WalContents& contents);

  // After OK, `write` survives power loss. After an error the disk's state is unknown: stop.
  absl::Status Append(const api::LogWrite& write);

  // Writes and syncs without changing anything, to show that the disk still works.
  absl::Status Probe() { return mark_->Rewrite(); }

  // Deletes old segments, or keeps those that `retention` covers. The state machine must have
  // durably applied `index`. The entry at `index` stays in use, so that a restart can tell whether
  // the later entries belong to that state.
  absl::Status TrimThrough(LogIndex index, const Retention& retention = {});

  // Any thread may call the next three, at any time.
  const Catalog& catalog() const { return catalog_; }

  // Returns the entries from `from` on that one segment holds, but none after `through`. Up to
  // `through`, entries must be durable and committed. The result is empty if `from` was trimmed.
  // Damage is DataLoss. A kept segment that someone has deleted counts as trimmed.
  absl::StatusOr<std::deque<api::Entry>> ReadEntries(LogIndex from, LogIndex through);

  // Deletes up to `count` of the kept segments that `retention` does not cover.
  absl::Status Release(const Retention& retention, int count);

 private:
  // What Repair needs to know from reading the log.
  struct ScanResult {
    // The last complete frame.
    uint64_t number = 0;
    uint64_t offset = 0;
    std::string bytes;
    // What follows that frame, without the zeros at its end.
    std::string torn;
    bool marked = false;
    // The mark that follows from the frames alone, and the mark to use from now on.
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
  absl::Status FindKept();
  absl::Status RemoveTorn(uint64_t number);
  void TrackTerms(const api::LogWrite& write);
  std::string Path(uint64_t number) const;
  std::string KeptPath(const Segment& segment) const;

  Disk& disk_;
  const Options options_;
  Catalog catalog_;
  // The last segment, the end of its frames, and the end of the zeros after them.
  uint64_t number_ = 0;
  std::unique_ptr<File> file_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
  std::optional<Mark> mark_;
  // The latest term history, and whether the last segment still lacks a copy of it.
  api::TermHistory terms_;
  bool preamble_due_ = true;
};

}  // namespace quorate::wal
