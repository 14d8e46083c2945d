// etcd's snapshot files: bbolt's pages, and etcd's records in them.
#include <cstring>

#include "member/backup/etcd_snapshot/bolt_format.h"
#include "member/backup/etcd_snapshot/export.h"
#include "member/backup/etcd_snapshot/summary.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/state.h"
#include "tests/fuzz/targets.h"
#include "tests/member/backup/etcd_snapshot/fixtures.h"

namespace quorate::fuzz {
namespace {

namespace bolt = etcd_snapshot::bolt;

constexpr size_t kPageBytes = etcd_snapshot::BoltWriter::kPageBytes;
constexpr size_t kMostPages = 24;

// Each part is a page without its last zeros. The meta pages get their checksums here.
std::string FileOf(const Parts& pages) {
  std::string file;
  for (const std::string& page : pages) {
    file += page;
    file.append(kPageBytes - page.size() % kPageBytes, '\0');
  }
  for (size_t page = 0; page < std::min<size_t>(bolt::kMetaPages, pages.size()); ++page) {
    char* place = &file[page * kPageBytes + sizeof(bolt::PageHeader)];
    bolt::Meta meta;
    std::memcpy(static_cast<void*>(&meta), place, sizeof meta);
    meta.checksum = meta.ComputeChecksum();
    std::memcpy(place, &meta, sizeof meta);
  }
  return file;
}

std::string PagesOf(const std::string& file) {
  Parts pages;
  for (size_t start = 0; start < file.size(); start += kPageBytes) {
    std::string& page = pages.emplace_back(file, start, kPageBytes);
    page.erase(page.find_last_not_of('\0') + 1);
  }
  return Join(pages);
}

// No read goes past the file's end, and what is read can be written and read again.
bool RunBolt(std::string_view input) {
  const Parts pages = Split(input);
  if (pages.size() > kMostPages) return false;
  const absl::StatusOr<etcd_snapshot::Database> database = etcd_snapshot::Decode(FileOf(pages));
  if (!database.ok()) {
    QUORATE_CHECK(absl::IsDataLoss(database.status()), "{}", database.status().ToString());
    return false;
  }
  QUORATE_CHECK(Must(etcd_snapshot::Decode(etcd_snapshot::Encode(*database))) == *database,
                "no round trip");
  return true;
}

Inputs BoltSeeds() {
  const std::string zeros(3500, '\0');
  const etcd_snapshot::Database flat = {{"empty", {}}, {"key", {{"a", "1"}, {"b", ""}}}};
  const etcd_snapshot::Database branched = {
      {"key", {{"a", zeros}, {"b", zeros}, {"c", zeros + zeros}}}};
  return {PagesOf(etcd_snapshot::Encode(flat)), PagesOf(etcd_snapshot::Encode(branched))};
}

std::string Exported(const engine::Engine& engine) {
  etcd_snapshot::Export snapshot(engine.View());
  std::string file;
  while (!snapshot.done()) Must(snapshot.Step(file));
  return file;
}

absl::StatusOr<etcd_snapshot::Revisions> ImportFile(const std::string& database,
                                                    engine::Engine& engine) {
  const etcd_snapshot::StringInput input(etcd_snapshot::WithDigest(database));
  QUORATE_ASSIGN_OR_RETURN(const auto file, etcd_snapshot::SnapshotFile::Open(
                                                input, etcd_snapshot::DigestCheck::kRequired));
  const absl::Status summarized = etcd_snapshot::Summarize(file).status();
  QUORATE_ASSIGN_OR_RETURN(const etcd_snapshot::Revisions revisions,
                           etcd_snapshot::Import(file, engine));
  Must(summarized);
  return revisions;
}

// The parts are a bucket, a key and a value for each record. A snapshot that is imported makes a
// store that works, and that exports the same again.
bool RunSnapshot(std::string_view input) {
  const Parts parts = Split(input);
  etcd_snapshot::Database database;
  for (size_t i = 0; i + 2 < parts.size(); i += 3) {
    if (!parts[i].empty() && !parts[i + 1].empty()) database[parts[i]][parts[i + 1]] = parts[i + 2];
  }
  if (database.size() > kMostPages) return false;
  engine::MemoryContent content;
  const auto engine = engine::MakeMemoryEngine(content);
  const auto revisions = ImportFile(etcd_snapshot::Encode(database), *engine);
  if (!revisions.ok()) {
    const absl::Status& refusal = revisions.status();
    QUORATE_CHECK(absl::IsDataLoss(refusal) || absl::IsFailedPrecondition(refusal), "{}",
                  refusal.ToString());
    return false;
  }
  SetProgress(*engine, *revisions);
  engine::MemoryContent copy;
  const auto again = Must(ImportFile(Exported(*engine), *engine::MakeMemoryEngine(copy)));
  QUORATE_CHECK(copy == content && again.current == revisions->current &&
                    again.compacted == revisions->compacted,
                "no round trip: revision={} again={}", revisions->current, again.current);
  Must(UseRestored(*engine, *revisions));
  return true;
}

Inputs SnapshotSeeds() {
  engine::MemoryContent state = SampleState();
  Parts parts;
  for (const auto& [name, bucket] :
       Must(etcd_snapshot::Decode(Exported(*engine::MakeMemoryEngine(state))))) {
    for (const auto& [key, value] : bucket) parts.insert(parts.end(), {name, key, value});
  }
  parts.insert(parts.end(), {"auth", "authEnabled", "\1"});
  return {Join(parts)};
}

}  // namespace

const Target kBolt = {"bolt", RunBolt, BoltSeeds};
const Target kSnapshot = {"snapshot", RunSnapshot, SnapshotSeeds};

}  // namespace quorate::fuzz
