// Reading old entries, while another thread appends and trims.
#include <algorithm>
#include <utility>

#include "member/wal/frame.h"
#include "member/wal/segment.h"
#include "member/wal/wal.h"

namespace quorate::wal {
namespace {

// Replays the frames in the first `bytes` of `file`. A write may be in progress after them.
absl::StatusOr<std::deque<api::Entry>> EntriesIn(std::string_view file, uint64_t bytes,
                                                 uint64_t salt, const std::string& path,
                                                 LogIndex from, LogIndex through) {
  std::deque<api::Entry> entries;
  for (uint64_t offset = 0; offset < bytes;) {
    const Frame frame = DecodeFrame(file, salt, offset);
    api::LogWrite write;
    if (frame.kind != Frame::Kind::kValid || !write.ParseFromString(frame.payload)) {
      return Damaged(path, offset);
    }
    if (write.has_reset()) entries.clear();
    for (api::Entry& entry : *write.mutable_entries()) {
      while (!entries.empty() && entries.back().index() >= entry.index()) entries.pop_back();
      const LogIndex index{entry.index()};
      if (index == from + entries.size() && index <= through) entries.push_back(std::move(entry));
    }
    offset = frame.end;
  }
  if (!entries.empty()) return entries;
  return Missing(fmt::format("entry {} of {}", Raw(from), path));
}

}  // namespace

absl::StatusOr<std::deque<api::Entry>> Wal::ReadEntries(LogIndex from, LogIndex through) {
  std::string path;
  // A segment is renamed before the catalog says so, but is deleted only afterwards.
  for (const bool renamed : {false, true}) {
    const std::optional<Catalog::Location> found = catalog_.Locate(from);
    if (!found) return std::deque<api::Entry>();
    const Segment& segment = found->segment;
    const std::string name = segment.kept || renamed ? KeptPath(segment) : Path(segment.number);
    if (!renamed) path = name;
    const absl::StatusOr<std::string> file = disk_.Read(name);
    if (absl::IsNotFound(file.status())) continue;
    QUORATE_RETURN_IF_ERROR(file.status());
    return EntriesIn(*file, segment.bytes, SegmentSalt(segment.number, options_.salt), name, from,
                     std::min(through, found->end - 1));
  }
  if (const std::optional<Catalog::Location> found = catalog_.Locate(from)) {
    if (!found->segment.kept) return Missing(path);
    catalog_.NoteLost(found->segment.number);
  }
  return std::deque<api::Entry>();
}

}  // namespace quorate::wal
