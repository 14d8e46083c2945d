#include "member/engine/rocks_scrub.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <map>
#include <vector>

#include "member/engine/crc32c.h"

namespace quorate::engine {
namespace {

constexpr std::string_view kManifestPrefix = "/MANIFEST-";

struct LiveFiles {
  // Each begins with a slash.
  std::vector<std::string> names;
  // How much of the MANIFEST is synced. More may be on its way.
  uint64_t manifest_bytes = 0;
  // By name. A table that has just been replaced may be missing.
  std::map<std::string, uint64_t> table_bytes;

  bool Has(const std::string& name) const { return std::ranges::count(names, name) > 0; }
};

absl::StatusOr<LiveFiles> ListLiveFiles(rocksdb::DB& db) {
  LiveFiles live;
  const rocksdb::Status listed =
      db.GetLiveFiles(live.names, &live.manifest_bytes, /*flush_memtable=*/false);
  if (!listed.ok()) return absl::InternalError("the state database: " + listed.ToString());
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  for (const auto& table : tables) live.table_bytes["/" + table.relative_filename] = table.size;
  return live;
}

// Has RocksDB read one file through an UncachedFile. A failed read is kept in `failure`, because
// RocksDB may report it as corruption, or not at all.
class OneFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  OneFileSystem(const UncachedFile& file, absl::Status& failure)
      : FileSystemWrapper(rocksdb::FileSystem::Default()), file_(file), failure_(failure) {}

  const char* Name() const override { return "OneFileSystem"; }

  rocksdb::IOStatus GetFileSize(const std::string&, const rocksdb::IOOptions&, uint64_t* size,
                                rocksdb::IODebugContext*) override {
    *size = file_.size();
    return rocksdb::IOStatus::OK();
  }

  rocksdb::IOStatus NewRandomAccessFile(const std::string&, const rocksdb::FileOptions&,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* opened,
                                        rocksdb::IODebugContext*) override {
    *opened = std::make_unique<Handle>(*this);
    return rocksdb::IOStatus::OK();
  }

 private:
  class Handle final : public rocksdb::FSRandomAccessFile {
   public:
    explicit Handle(const OneFileSystem& owner) : owner_(owner) {}

    rocksdb::IOStatus Read(uint64_t offset, size_t count, const rocksdb::IOOptions&,
                           rocksdb::Slice* result, char* scratch,
                           rocksdb::IODebugContext*) const override {
      const absl::StatusOr<std::string> bytes = owner_.file_.Read(offset, count);
      owner_.failure_.Update(bytes.status());
      *result = {scratch, bytes.ok() ? bytes->copy(scratch, count) : 0};
      return bytes.ok() ? rocksdb::IOStatus::OK() : rocksdb::IOStatus::IOError("cannot read");
    }

   private:
    const OneFileSystem& owner_;
  };

  const UncachedFile& file_;
  absl::Status& failure_;
};

absl::Status CheckTable(const std::string& path, const UncachedFile& file) {
  absl::Status failure;
  const std::unique_ptr<rocksdb::Env> env =
      rocksdb::NewCompositeEnv(std::make_shared<OneFileSystem>(file, failure));
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  rocksdb::Options options;
  options.env = env.get();
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  rocksdb::ReadOptions reading;
  reading.readahead_size = UncachedFile::kStepBytes;

  rocksdb::SstFileReader reader(options);
  rocksdb::Status verified = reader.Open(path);
  if (verified.ok() && failure.ok()) verified = reader.VerifyChecksum(reading);
  if (verified.ok() || !failure.ok()) return failure;
  return absl::DataLossError(fmt::format("{} is damaged: {}", path, verified.ToString()));
}

// The MANIFEST has RocksDB's log format: blocks of 32 KiB, which hold records and then padding. A
// record is a masked CRC-32C, a u16 length, a type and the data; the CRC is of the last two.
absl::Status CheckManifest(const std::string& path, const UncachedFile& file, uint64_t size) {
  constexpr uint64_t kBlockBytes = 32 << 10;
  constexpr size_t kRecordHeaderBytes = 7;
  constexpr uint32_t kCrcMaskDelta = 0xa282ead8;
  const auto damaged = [&](uint64_t offset) {
    return absl::DataLossError(fmt::format("{} is damaged at byte {}", path, offset));
  };
  for (uint64_t start = 0; start < size; start += kBlockBytes) {
    const uint64_t wanted = std::min(kBlockBytes, size - start);
    QUORATE_ASSIGN_OR_RETURN(const std::string block, file.Read(start, wanted));
    if (block.size() < wanted) return damaged(start + block.size());
    for (size_t offset = 0; offset + kRecordHeaderBytes <= block.size();) {
      const auto* header = reinterpret_cast<const unsigned char*>(block.data() + offset);
      const size_t length = boost::endian::load_little_u16(header + 4);
      if (offset + kRecordHeaderBytes + length > block.size()) return damaged(start + offset);
      Crc32c crc;
      crc.Add(std::string_view(block).substr(offset + kRecordHeaderBytes - 1, length + 1));
      const uint32_t masked = std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + kCrcMaskDelta;
      if (masked != boost::endian::load_little_u32(header)) return damaged(start + offset);
      offset += kRecordHeaderBytes + length;
    }
  }
  return absl::OkStatus();
}

// While RocksDB changes over to a new MANIFEST, CURRENT names one that is not yet listed as live.
absl::Status CheckCurrent(const std::string& directory, ReadThrottle throttle) {
  constexpr uint64_t kLongestName = 64;
  QUORATE_ASSIGN_OR_RETURN(const auto file, UncachedFile::Open(directory + "/CURRENT", throttle));
  QUORATE_ASSIGN_OR_RETURN(const std::string line, file->Read(0, kLongestName));
  const std::string name = "/" + line.substr(0, line.size() - 1);
  const bool well_formed =
      line.ends_with('\n') && name.starts_with(kManifestPrefix) &&
      name.find_first_not_of("0123456789", kManifestPrefix.size()) == name.npos;
  if (well_formed) {
    absl::Status named = UncachedFile::Open(directory + name, throttle).status();
    if (!absl::IsNotFound(named)) return named;
  }
  return absl::DataLossError(directory + "/CURRENT is damaged: it names no MANIFEST that exists");
}

absl::Status CheckLiveFile(const std::string& directory, const std::string& name,
                           const LiveFiles& live, ReadThrottle throttle) {
  const bool is_manifest = name.starts_with(kManifestPrefix);
  if (!is_manifest && !name.ends_with(".sst")) return absl::OkStatus();
  const std::string path = directory + name;
  QUORATE_ASSIGN_OR_RETURN(const auto file, UncachedFile::Open(path, throttle));
  // Another table in its place has valid checksums too.
  if (const auto written = live.table_bytes.find(name);
      written != live.table_bytes.end() && written->second != file->size()) {
    return absl::DataLossError(fmt::format("{} is damaged: it has {} bytes, but {} were written",
                                           path, file->size(), written->second));
  }
  if (!is_manifest) return CheckTable(path, *file);
  QUORATE_RETURN_IF_ERROR(CheckManifest(path, *file, live.manifest_bytes));
  return CheckCurrent(directory, throttle);
}

}  // namespace

absl::Status ScrubRocksFiles(rocksdb::DB& db, ReadThrottle throttle) {
  QUORATE_ASSIGN_OR_RETURN(const LiveFiles live, ListLiveFiles(db));
  for (const std::string& name : live.names) {
    absl::Status checked = CheckLiveFile(db.GetName(), name, live, throttle);
    if (checked.ok() || absl::IsAborted(checked)) continue;
    if (!absl::IsDataLoss(checked) && !absl::IsNotFound(checked)) return checked;
    // Names are never used again, so a file that is still live was live all along.
    QUORATE_ASSIGN_OR_RETURN(const LiveFiles now, ListLiveFiles(db));
    if (now.Has(name)) return absl::DataLossError(checked.message());
  }
  return absl::OkStatus();
}

}  // namespace quorate::engine
