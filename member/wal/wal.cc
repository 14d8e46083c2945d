#include "member/wal/wal.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "member/base/check.h"
#include "member/base/hash.h"
#include "member/base/log.h"
#include "member/wal/frame.h"

namespace quorate::wal {
namespace {

// A sync that need not change the file's size takes half the time, so a file grows by this many
// zeros at once. Large writes gain little from it, and would write everything twice.
constexpr uint64_t kGrowthBytes = 256 << 10;
constexpr uint64_t kLargeWriteBytes = kGrowthBytes / 4;

std::string Name(uint64_t number) { return fmt::format("{:016x}.wal", number); }

std::optional<uint64_t> NumberOf(const std::string& name) {
  uint64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number, 16);
  return name == Name(number) ? std::optional(number) : std::nullopt;
}

absl::Status Missing(const std::string& path) {
  return absl::DataLossError(fmt::format("part of the log is missing: {}", path));
}

absl::Status Damaged(const std::string& path, uint64_t offset) {
  return absl::DataLossError(fmt::format("the log is damaged at byte {} of {}", offset, path));
}

// Returns false if `write` leaves a gap in the entries.
bool Replay(api::LogWrite& write, Contents& contents) {
  contents.state = write.state();
  if (write.has_reset()) {
    contents.entries.clear();
    contents.base = LogIndex{write.reset().index()};
  }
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

absl::Status Wal::Create(Disk& disk, const Options& options, const api::LogWrite& first) {
  QUORATE_RETURN_IF_ERROR(disk.Remove(options.directory));
  QUORATE_RETURN_IF_ERROR(disk.CreateDirectory(options.directory));
  Wal wal(disk, options);
  QUORATE_RETURN_IF_ERROR(wal.StartSegment(1));
  return wal.Append(first);
}

absl::StatusOr<std::unique_ptr<Wal>> Wal::Open(Disk& disk, const Options& options,
                                               Contents& contents) {
  std::unique_ptr<Wal> wal(new Wal(disk, options));
  QUORATE_RETURN_IF_ERROR(wal->Recover(contents));
  return wal;
}

absl::Status Wal::Read(Disk& disk, const Options& options, Contents& contents) {
  Wal wal(disk, options);
  QUORATE_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, wal.ListSegments());
  LastFrame last_frame;
  bool full = true;
  for (const uint64_t number : numbers) {
    if (full) {
      QUORATE_ASSIGN_OR_RETURN(full, wal.ReadSegment(number, contents, last_frame));
      continue;
    }
    QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk.Read(wal.Path(number)));
    if (!bytes.empty()) return Damaged(wal.Path(number - 1), wal.offset_);
  }
  if (full) return Missing(wal.Path(numbers.back() + 1));
  return last_frame.number == 0 ? Damaged(wal.Path(numbers.front()), 0) : absl::OkStatus();
}

absl::StatusOr<std::vector<uint64_t>> Wal::ListSegments() const {
  const auto names = disk_.List(options_.directory);
  if (!names.ok() && !absl::IsNotFound(names.status())) return names.status();
  std::vector<uint64_t> numbers;
  for (const std::string& name : names.value_or(std::vector<std::string>())) {
    const std::optional<uint64_t> number = NumberOf(name);
    if (!number) continue;
    if (!numbers.empty() && *number != numbers.back() + 1) return Missing(Path(numbers.back() + 1));
    numbers.push_back(*number);
  }
  if (numbers.empty()) return Missing(options_.directory);
  return numbers;
}

absl::Status Wal::Recover(Contents& contents) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, ListSegments());
  LastFrame last_frame;
  bool full = true;
  for (const uint64_t number : numbers) {
    if (full) {
      QUORATE_ASSIGN_OR_RETURN(full, ReadSegment(number, contents, last_frame));
      continue;
    }
    // A crash can leave the next segment created, but nothing is written to it that early.
    QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk_.Read(Path(number)));
    if (!bytes.empty()) return Damaged(Path(number - 1), offset_);
  }
  if (full) return Missing(Path(numbers.back() + 1));
  if (segments_.size() == 1 && offset_ == 0) return Damaged(Path(numbers.front()), 0);

  if (last_frame.number != 0) {
    // It may be in the page cache only: its process was killed, or its sync failed, after which
    // Linux takes the pages for clean. Writing it again makes the sync mean something.
    QUORATE_ASSIGN_OR_RETURN(const auto file, disk_.Open(Path(last_frame.number)));
    QUORATE_RETURN_IF_ERROR(file->Write(last_frame.offset, last_frame.bytes));
    QUORATE_RETURN_IF_ERROR(file->Sync());
  }
  QUORATE_ASSIGN_OR_RETURN(file_, disk_.Open(Path(segments_.back().number)));
  QUORATE_RETURN_IF_ERROR(file_->Truncate(size_ = offset_));
  return file_->Sync();
}

// Returns whether the segment is full.
absl::StatusOr<bool> Wal::ReadSegment(uint64_t number, Contents& contents, LastFrame& last) {
  QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk_.Read(Path(number)));
  segments_.push_back({number});
  for (offset_ = 0;;) {
    const Frame frame = DecodeFrame(bytes, Salt(number), offset_);
    if (frame.kind == Frame::Kind::kDamaged) return Damaged(Path(number), offset_);
    if (frame.kind == Frame::Kind::kTorn) {
      LogWarning("the log's last write is incomplete file={} offset={}", Path(number), offset_);
    }
    if (frame.kind != Frame::Kind::kValid) return false;
    last = {number, offset_, bytes.substr(offset_, frame.end - offset_)};
    if (frame.payload.empty()) return true;
    api::LogWrite write;
    if (!write.ParseFromString(frame.payload)) return Damaged(Path(number), offset_);
    Note(write);
    if (!Replay(write, contents)) return Damaged(Path(number), offset_);
    offset_ = frame.end;
  }
}

absl::Status Wal::Append(const api::LogWrite& write) {
  if (offset_ >= options_.segment_bytes) {
    QUORATE_RETURN_IF_ERROR(StartSegment(segments_.back().number + 1));
  }
  Note(write);
  const std::string payload = write.SerializeAsString();
  QUORATE_CHECK(!payload.empty(), "an empty write would pass for a segment's end: entries={}",
                write.entries_size());
  return WriteFrame(payload);
}

absl::Status Wal::StartSegment(uint64_t number) {
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<File> next, disk_.Open(Path(number)));
  QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(options_.directory));
  if (file_ != nullptr) QUORATE_RETURN_IF_ERROR(WriteFrame(""));
  file_ = std::move(next);
  offset_ = size_ = 0;
  segments_.push_back({number});
  return absl::OkStatus();
}

absl::Status Wal::WriteFrame(std::string_view payload) {
  std::string bytes = EncodeFrame(payload, Salt(segments_.back().number), offset_);
  const uint64_t end = offset_ + bytes.size();
  if (end > size_ && bytes.size() < kLargeWriteBytes && end < options_.segment_bytes) {
    bytes.append(std::min(kGrowthBytes, options_.segment_bytes - end), '\0');
  }
  QUORATE_RETURN_IF_ERROR(file_->Write(offset_, bytes));
  size_ = std::max(size_, offset_ + bytes.size());
  offset_ = end;
  return file_->Sync();
}

absl::Status Wal::TrimThrough(LogIndex index) {
  // Until the last segment has a write, the one before it holds the term and the vote.
  const size_t kept = offset_ == 0 ? 2 : 1;
  while (segments_.size() > kept && segments_.front().highest < index) {
    QUORATE_RETURN_IF_ERROR(disk_.Remove(Path(segments_.front().number)));
    // One at a time, or a crash could leave a hole.
    QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(options_.directory));
    segments_.pop_front();
  }
  return absl::OkStatus();
}

void Wal::Note(const api::LogWrite& write) {
  const uint64_t last =
      write.entries().empty() ? write.reset().index() : write.entries().rbegin()->index();
  segments_.back().highest = std::max(segments_.back().highest, LogIndex{last});
}

std::string Wal::Path(uint64_t number) const {
  return fmt::format("{}/{}", options_.directory, Name(number));
}

uint64_t Wal::Salt(uint64_t number) const { return Checksum(Name(number), options_.salt); }

}  // namespace quorate::wal
