// The log on disk. Each part of the input is the payload of one frame, which gets its checksums
// here. An empty one ends a segment.
#include <map>
#include <optional>

#include "member/common/base/hash.h"
#include "member/wal/frame.h"
#include "member/wal/wal.h"
#include "tests/fakes/machines/sim_disk.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"
#include "tests/support/from_text.h"

namespace quorate::fuzz {
namespace {

using Segments = std::map<std::string, std::string>;

const wal::Wal::Options kLogOptions = {.directory = "/wal", .salt = 7, .segment_bytes = 1024};

Segments SegmentsOf(const Parts& payloads) {
  Segments segments;
  std::string name = fmt::format("{:016x}.wal", 1);
  for (const std::string& payload : payloads) {
    std::string& bytes = segments[name];
    bytes += wal::EncodeFrame(payload, Checksum(name, kLogOptions.salt), bytes.size());
    if (!payload.empty()) continue;
    name = fmt::format("{:016x}.wal", segments.size() + 1);
    segments[name] = "";
  }
  return segments;
}

std::string Describe(const wal::WalContents& contents) {
  api::LogWrite all;
  *all.mutable_state() = contents.state;
  all.mutable_reset()->set_index(Raw(contents.base));
  for (const api::Entry& entry : contents.entries) {
    QUORATE_CHECK(entry.index() == Raw(contents.base) + all.entries_size() + 1, "a gap before {}",
                  entry.index());
    *all.add_entries() = entry;
  }
  return all.SerializeAsString();
}

// What the log holds. A log that opens can be written and opened again. A log that does not open is
// left unchanged.
std::optional<std::string> Recover(const Segments& segments) {
  machines::SimDisk disk;
  Must(disk.CreateDirectory(kLogOptions.directory));
  for (const auto& [name, bytes] : segments) Must(Must(disk.Open("/wal/" + name))->Write(0, bytes));
  wal::WalContents contents;
  const auto log = wal::Wal::Open(disk, kLogOptions, contents);
  if (!log.ok()) {
    QUORATE_CHECK(absl::IsDataLoss(log.status()), "{}", log.status().ToString());
    for (const auto& [name, bytes] : segments) {
      QUORATE_CHECK(Must(disk.Read("/wal/" + name)) == bytes, "{} was changed", name);
    }
    return std::nullopt;
  }
  if (!contents.entries.empty()) {
    const LogIndex last{contents.entries.back().index()};
    const auto read = (*log)->ReadEntries(contents.base + 1, last);
    QUORATE_CHECK(read.ok() || absl::IsDataLoss(read.status()), "{}", read.status().ToString());
  }
  api::LogWrite write;
  *write.mutable_state() = contents.state;
  Must((*log)->Append(write));
  wal::WalContents again;
  Must(wal::Wal::Open(disk, kLogOptions, again));
  QUORATE_CHECK(Describe(again) == Describe(contents), "the log has changed");
  return Describe(contents);
}

// After a changed byte, the log is refused or holds the same. At worst, the damage looks like a
// torn write, and the last write is dropped. A real torn write loses no more than that write.
bool RunLog(std::string_view input) {
  wal::DecodeFrame(input, 0, 0);
  wal::ParseKeptName(std::string(input));
  Parts payloads = Split(input);
  const Segments segments = SegmentsOf(payloads);
  const std::optional<std::string> held = Recover(segments);
  if (!held) return false;
  payloads.pop_back();
  const Segments before = SegmentsOf(payloads);
  const std::optional<std::string> held_before = Recover(before);

  Segments damaged = segments;
  std::string& bytes = std::next(damaged.begin(), Choose(input, 0, damaged.size()))->second;
  if (!bytes.empty()) bytes[Choose(input, 1, bytes.size())] ^= 1 + Choose(input, 2, 255);
  const std::optional<std::string> left = Recover(damaged);
  QUORATE_CHECK(!left || left == held || left == held_before, "damage has gone unnoticed");

  if (!held_before) return true;
  Segments torn = segments;
  const auto& [name, start] = *before.rbegin();
  torn[name].resize(start.size() + Choose(input, 3, torn[name].size() - start.size()));
  const std::optional<std::string> kept = Recover(torn);
  QUORATE_CHECK(kept == held_before || kept == held, "a torn write has cost more than itself");
  return true;
}

Inputs LogSeeds() {
  const auto write = [](const std::string& text) {
    return FromText<api::LogWrite>("state { term: 2 vote: 1 commit: 1 } " + text)
        .SerializeAsString();
  };
  const std::string first = write("entries { index: 1 term: 1 } entries { index: 2 command: 'a' }");
  const std::string replacing =
      write("entries { index: 2 command: '" + std::string(500, 'b') + "' }");
  return {first, Join({first, replacing, "", write("reset { index: 9 term: 2 }"),
                       write("entries { index: 10 configuration { members { id: 1 } } }")})};
}

}  // namespace

const Target kLog = {"log", RunLog, LogSeeds};

}  // namespace quorate::fuzz
