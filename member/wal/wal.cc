#include "member/wal/wal.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "member/common/base/check.h"
#include "member/common/base/log.h"
#include "member/wal/frame.h"
#include "member/wal/segment.h"

namespace quorate::wal {
namespace {

// A sync takes half the time if the file's size does not change, so a file is extended by this many
// zeros at once. Large writes gain little from that, and would write everything twice.
constexpr uint64_t kGrowthBytes = 256 << 10;
constexpr uint64_t kLargeWriteBytes = kGrowthBytes / 4;

// Returns false if `write` leaves a gap in the entries.
bool Replay(api::LogWrite& write, WalContents& contents) {
  contents.state = write.state();
  if (write.has_reset()) {
    contents.entries.clear();
    contents.base = LogIndex{write.reset().index()};
  }
  if (write.has_reset() || write.has_terms()) contents.terms = write.terms();
  for (api::Entry& entry : *write.mutable_entries()) {
    if (entry.index() == 0) return false;
    const LogIndex previous = LogIndex{entry.index()} - 1;
    // After trimming, the log starts with whatever the oldest segment has, and a later write can
    // replace entries from further back than that.
    if (contents.entries.empty() || previous < contents.base) contents.base = previous;
    if (previous - contents.base > contents.entries.size()) return false;
    contents.entries.resize(previous - contents.base);
    contents.entries.push_back(std::move(entry));
  }
  return true;
}

}  // namespace

bool IsLogFile(const std::string& name) {
  return name == Mark::kFileName || SegmentNumber(name.substr(0, SegmentName(0).size()));
}

absl::Status Wal::Create(Disk& disk, const Options& options, const api::LogWrite& first) {
  QUORATE_RETURN_IF_ERROR(disk.CreateDirectory(options.directory));
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, disk.List(options.directory));
  for (const std::string& name : names) {
    if (IsLogFile(name)) QUORATE_RETURN_IF_ERROR(disk.Remove(JoinPath(options.directory, name)));
  }
  Wal wal(disk, options);
  QUORATE_ASSIGN_OR_RETURN(wal.mark_, Mark::Open(disk, options.directory, options.salt, {}));
  QUORATE_RETURN_IF_ERROR(wal.StartSegment(1));
  return wal.Append(first);
}

absl::StatusOr<std::unique_ptr<Wal>> Wal::Open(Disk& disk, const Options& options,
                                               WalContents& contents) {
  std::unique_ptr<Wal> wal(new Wal(disk, options));
  ScanResult scan;
  QUORATE_RETURN_IF_ERROR(wal->Scan(contents, scan));
  QUORATE_RETURN_IF_ERROR(wal->Repair(scan));
  QUORATE_RETURN_IF_ERROR(wal->FindKept());
  return wal;
}

absl::Status Wal::Read(Disk& disk, const Options& options, WalContents& contents) {
  ScanResult scan;
  return Wal(disk, options).Scan(contents, scan);
}

absl::StatusOr<std::vector<uint64_t>> Wal::ListSegments() const {
  const auto names = disk_.List(options_.directory);
  if (!names.ok() && !absl::IsNotFound(names.status())) return names.status();
  std::vector<uint64_t> numbers;
  for (const std::string& name : names.value_or(std::vector<std::string>())) {
    const std::optional<uint64_t> number = SegmentNumber(name);
    if (!number) continue;
    if (!numbers.empty() && *number != numbers.back() + 1) return Missing(Path(numbers.back() + 1));
    numbers.push_back(*number);
  }
  if (numbers.empty()) return Missing(options_.directory + " (if it was moved, set --wal-dir)");
  return numbers;
}

absl::Status Wal::Scan(WalContents& contents, ScanResult& scan) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, ListSegments());
  bool full = true;
  for (const uint64_t number : numbers) {
    if (full) {
      QUORATE_ASSIGN_OR_RETURN(full, ReadSegment(number, contents, scan));
      continue;
    }
    // A crash can leave the next segment created, but that segment must still be empty.
    QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk_.Read(Path(number)));
    if (!bytes.empty()) return Damaged(Path(number - 1), offset_);
  }
  if (full) return Missing(Path(numbers.back() + 1));
  if (number_ == numbers.front() && offset_ == 0) return Damaged(Path(numbers.front()), 0);

  return ReadMark(contents, scan);
}

absl::Status Wal::ReadMark(WalContents& contents, ScanResult& scan) const {
  QUORATE_ASSIGN_OR_RETURN(const std::optional<api::LogMark> stored,
                           Mark::Read(disk_, options_.directory, options_.salt));
  if (!stored && scan.marked) return Missing(JoinPath(options_.directory, Mark::kFileName));

  // The mark lags if a crash came between a frame and it, or if format 1 was written last.
  scan.mark = scan.read;
  api::LogWrite further;
  if (stored) {
    *further.mutable_state() = stored->state();
    *further.mutable_reset() = stored->reach();
    if (!Precedes(stored->reach(), scan.read.reach())) *further.mutable_voters() = stored->voters();
  } else if (!scan.torn.empty()) {
    // Format 1 has no mark, so we only know that the log had at least one more entry.
    further.mutable_reset()->set_index(scan.read.reach().index() + 1);
    further.mutable_reset()->set_term(contents.state.term());
  }
  Mark::Advance(scan.mark, further);
  contents.reach = scan.mark.reach();
  for (const uint64_t id : scan.mark.voters()) contents.voters.push_back(MemberId{id});
  contents.state.set_term(scan.mark.state().term());
  contents.state.set_vote(scan.mark.state().vote());
  return absl::OkStatus();
}

absl::Status Wal::Repair(const ScanResult& scan) {
  if (scan.number != 0) {
    // The last frame may be only in the page cache: the process was killed, or a sync failed, after
    // which Linux marks the pages clean. So write the frame again before the sync.
    QUORATE_ASSIGN_OR_RETURN(const auto file, disk_.Open(Path(scan.number)));
    QUORATE_RETURN_IF_ERROR(file->Write(scan.offset, scan.bytes));
    QUORATE_RETURN_IF_ERROR(file->Sync());
  }
  QUORATE_ASSIGN_OR_RETURN(mark_, Mark::Open(disk_, options_.directory, options_.salt, scan.mark));
  if (Precedes(scan.read.reach(), scan.mark.reach()) && !scan.torn.empty()) {
    const std::string name = fmt::format("{}.{}.torn", SegmentName(number_), offset_);
    QUORATE_RETURN_IF_ERROR(disk_.Replace(options_.directory, name, scan.torn));
  }
  QUORATE_ASSIGN_OR_RETURN(file_, disk_.Open(Path(number_)));
  QUORATE_RETURN_IF_ERROR(file_->Truncate(size_ = offset_));
  return file_->Sync();
}

absl::Status Wal::FindKept() {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, disk_.List(options_.directory));
  std::vector<Segment> kept;
  for (const std::string& name : names) {
    const std::optional<Segment> segment = ParseKeptName(name);
    if (!segment) continue;
    if (segment->number < catalog_.OldestInUse().number) {
      kept.push_back(*segment);
    } else {
      // A power cut during the renaming has left both names.
      QUORATE_RETURN_IF_ERROR(disk_.Remove(KeptPath(*segment)));
    }
  }
  catalog_.AddKept(kept);
  return absl::OkStatus();
}

// Returns whether the segment is full.
absl::StatusOr<bool> Wal::ReadSegment(uint64_t number, WalContents& contents, ScanResult& scan) {
  QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk_.Read(Path(number)));
  catalog_.Add(number_ = number);
  for (offset_ = 0;;) {
    const Frame frame = DecodeFrame(bytes, SegmentSalt(number, options_.salt), offset_);
    if (frame.kind == Frame::Kind::kDamaged) return Damaged(Path(number), offset_);
    if (frame.kind == Frame::Kind::kTorn) {
      LogWarning("the log's last write is incomplete file={} offset={}", Path(number), offset_);
      scan.torn = bytes.substr(offset_, bytes.find_last_not_of('\0') + 1 - offset_);
    }
    if (frame.kind != Frame::Kind::kValid) return false;
    scan.number = number;
    scan.offset = offset_;
    scan.bytes = bytes.substr(offset_, frame.end - offset_);
    if (frame.payload.empty()) return true;
    api::LogWrite write;
    if (!write.ParseFromString(frame.payload)) return Damaged(Path(number), offset_);
    TrackTerms(write);
    catalog_.Track(write, frame.end);
    scan.marked |= write.marked();
    Mark::Advance(scan.read, write);
    if (!Replay(write, contents)) return Damaged(Path(number), offset_);
    offset_ = frame.end;
  }
}

absl::Status Wal::Append(const api::LogWrite& write) {
  if (offset_ >= options_.segment_bytes) {
    QUORATE_RETURN_IF_ERROR(StartSegment(number_ + 1));
  }
  TrackTerms(write);
  std::string payload = write.SerializeAsString();
  QUORATE_CHECK(!payload.empty(), "an empty write would pass for a segment's end: entries={}",
                write.entries_size());
  if (std::exchange(preamble_due_, false)) {
    // Repeat what earlier segments hold, because they will be deleted. Concatenated protobuf
    // messages parse as one message.
    api::LogWrite preamble;
    preamble.set_marked(true);
    if (!write.has_terms()) *preamble.mutable_terms() = terms_;
    payload += preamble.SerializeAsString();
  }
  // The frame goes first, so that a process which is killed leaves no mark ahead of its log.
  QUORATE_RETURN_IF_ERROR(WriteFrame(payload));
  catalog_.Track(write, offset_);
  file_->StartWriteback();
  QUORATE_RETURN_IF_ERROR(mark_->Write(write));
  QUORATE_RETURN_IF_ERROR(mark_->Await());
  return file_->Sync();
}

absl::Status Wal::StartSegment(uint64_t number) {
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<File> next, disk_.Open(Path(number)));
  QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(options_.directory));
  if (file_ != nullptr) {
    QUORATE_RETURN_IF_ERROR(WriteFrame(""));
    QUORATE_RETURN_IF_ERROR(file_->Sync());
  }
  preamble_due_ = true;
  file_ = std::move(next);
  offset_ = size_ = 0;
  catalog_.Add(number_ = number);
  return absl::OkStatus();
}

absl::Status Wal::WriteFrame(std::string_view payload) {
  std::string bytes = EncodeFrame(payload, SegmentSalt(number_, options_.salt), offset_);
  const uint64_t end = offset_ + bytes.size();
  if (end > size_ && bytes.size() < kLargeWriteBytes && end < options_.segment_bytes) {
    bytes.append(std::min(kGrowthBytes, options_.segment_bytes - end), '\0');
  }
  QUORATE_RETURN_IF_ERROR(file_->Write(offset_, bytes));
  size_ = std::max(size_, offset_ + bytes.size());
  offset_ = end;
  return absl::OkStatus();
}

absl::Status Wal::TrimThrough(LogIndex index, const Retention& retention) {
  // Until the last segment has a write, the one before it holds the term and the vote.
  const uint64_t last_written = offset_ == 0 ? number_ - 1 : number_;
  while (true) {
    const Segment oldest = catalog_.OldestInUse();
    if (oldest.number >= last_written || oldest.highest >= index) return absl::OkStatus();
    if (catalog_.DropOldestInUse(retention)) {
      QUORATE_RETURN_IF_ERROR(disk_.Remove(Path(oldest.number)));
    } else {
      QUORATE_RETURN_IF_ERROR(disk_.Rename(Path(oldest.number), KeptPath(oldest)));
      catalog_.KeepOldestInUse();
    }
    QUORATE_RETURN_IF_ERROR(RemoveTorn(oldest.number));
    // Sync after each segment, or a crash could leave a gap between segments.
    QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(options_.directory));
  }
}

// The log is far past those entries by now.
absl::Status Wal::RemoveTorn(uint64_t number) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, disk_.List(options_.directory));
  const std::string prefix = SegmentName(number);
  for (const std::string& name : names) {
    if (!name.starts_with(prefix) || ParseKeptName(name)) continue;
    QUORATE_RETURN_IF_ERROR(disk_.Remove(JoinPath(options_.directory, name)));
  }
  return absl::OkStatus();
}

// This needs no sync. If a crash leaves a gap, the segments before it are surplus.
absl::Status Wal::Release(const Retention& retention, int count) {
  for (; count > 0; --count) {
    const std::optional<Segment> surplus = catalog_.TakeSurplus(retention);
    if (!surplus) break;
    QUORATE_RETURN_IF_ERROR(disk_.Remove(KeptPath(*surplus)));
  }
  return absl::OkStatus();
}

void Wal::TrackTerms(const api::LogWrite& write) {
  if (write.has_reset() || write.has_terms()) terms_ = write.terms();
}

std::string Wal::KeptPath(const Segment& segment) const {
  return JoinPath(options_.directory, KeptName(segment));
}

std::string Wal::Path(uint64_t number) const {
  return fmt::format("{}/{}", options_.directory, SegmentName(number));
}

}  // namespace quorate::wal
