#include "member/engine/rocks_transfer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "member/common/base/disk.h"
#include "member/engine/rocks_incoming.h"
#include "member/engine/rocks_reader.h"

namespace quorate::engine {
namespace {

bool IsNumberedFile(std::string_view name, std::string_view prefix, std::string_view suffix) {
  constexpr size_t kMaxDigits = 20;
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  return !name.empty() && name.size() <= kMaxDigits &&
         name.find_first_not_of("0123456789") == name.npos;
}

bool IsTableName(std::string_view name) { return IsNumberedFile(name, "", ".sst"); }
bool IsManifestName(std::string_view name) { return IsNumberedFile(name, "MANIFEST-", ""); }

// Checks each block's checksum, and decompresses no data.
absl::Status VerifyTable(const std::string& path) {
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  rocksdb::SstFileReader reader(options);
  QUORATE_RETURN_IF_ERROR(FromRocks(reader.Open(path)));
  return FromRocks(reader.VerifyChecksum());
}

absl::Status PinFailure(const std::error_code& error, const std::string& path) {
  if (error == std::errc::no_such_file_or_directory) {
    return absl::DataLossError(fmt::format("the state database lacks {}", path));
  }
  return absl::ErrnoToStatus(error.value(), "cannot pin " + path);
}

rocksdb::Status UndoOneDisable(rocksdb::DB& db) {
#if ROCKSDB_MAJOR >= 9
  return db.EnableFileDeletions();
#else
  return db.EnableFileDeletions(/*force=*/false);
#endif
}

// A database of hard links, in a folder that the next start deletes. RocksDB's own Checkpoint is
// not used: it copies the tables where it cannot link them, and would wait for room on a full disk.
class LinkedFiles final : public PinnedFiles {
 public:
  explicit LinkedFiles(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)), incoming_(databases_) {}

  absl::Status Pin() {
    QUORATE_RETURN_IF_ERROR(SystemDisk().CreateDirectory(incoming_.path()));
    const std::shared_ptr<Database> database = databases_->Current();
    QUORATE_RETURN_IF_ERROR(FromRocks(database->db->DisableFileDeletions()));
    absl::Status linked = LinkLiveFiles(*database->db);
    linked.Update(FromRocks(UndoOneDisable(*database->db)));
    QUORATE_RETURN_IF_ERROR(linked);
    return SystemDisk().Replace(incoming_.path(), "CURRENT", files_.front().name + "\n");
  }

  absl::Status Get(std::string_view key, std::string& value) const override {
    QUORATE_ASSIGN_OR_RETURN(const auto database,
                             ReadRocksDatabase(incoming_.path(), /*max_open_files=*/20));
    return database->Get(key, value);
  }

  uint64_t TotalBytes() const override { return files_.back().end; }

  absl::StatusOr<std::vector<FilePiece>> Read(uint64_t bytes) override {
    std::vector<FilePiece> pieces;
    for (const uint64_t stop = offset_ + bytes; offset_ < stop && !AtEnd();) {
      const Entry& file = files_[read_];
      QUORATE_ASSIGN_OR_RETURN(std::string piece,
                               ReadOn(PathOf(file), std::min(stop, file.end) - offset_));
      offset_ += piece.size();
      pieces.push_back({file.name, std::move(piece)});
      if (offset_ < file.end) continue;
      reading_.reset();
      ++read_;
    }
    return pieces;
  }

  bool AtEnd() const override { return read_ == files_.size(); }

  uint64_t Release(uint64_t offset) override {
    for (; released_ < read_ && files_[released_].end < offset; ++released_) {
      SystemDisk().Remove(PathOf(files_[released_])).IgnoreError();
    }
    uint64_t unused = 0;
    for (size_t i = released_; i < files_.size(); ++i) {
      std::error_code ignored;
      if (std::filesystem::hard_link_count(PathOf(files_[i]), ignored) == 1) {
        unused += files_[i].bytes;
      }
    }
    incoming_.SetBytes(unused);
    return unused;
  }

  // Get has checked the MANIFEST.
  absl::Status Verify() const override {
    for (size_t i = std::max<size_t>(released_, 1); i < read_; ++i) {
      const absl::Status verified = VerifyTable(PathOf(files_[i]));
      // Name the table itself, and not its link.
      const std::string directory = databases_->Current()->db->GetName();
      if (!verified.ok())
        return {verified.code(),
                absl::StrReplaceAll(verified.message(), {{incoming_.path(), directory}})};
    }
    return absl::OkStatus();
  }

 private:
  struct Entry {
    std::string name;
    uint64_t bytes;
    // In the stream.
    uint64_t end;
  };

  std::string PathOf(const Entry& file) const { return JoinPath(incoming_.path(), file.name); }

  absl::Status LinkLiveFiles(rocksdb::DB& db) {
    std::vector<std::string> names;
    uint64_t manifest_bytes = 0;
    QUORATE_RETURN_IF_ERROR(
        FromRocks(db.GetLiveFiles(names, &manifest_bytes, /*flush_memtable=*/false)));
    // The MANIFEST, and then the newest tables, which compactions will replace soonest.
    std::ranges::sort(names, std::greater());
    for (const std::string& listed : names) {
      const std::string name = listed.substr(1);
      const std::string from = JoinPath(db.GetName(), name);
      const std::string to = JoinPath(incoming_.path(), name);
      std::error_code error;
      if (IsManifestName(name)) {
        std::filesystem::copy_file(from, to, error);
        if (!error) std::filesystem::resize_file(to, manifest_bytes, error);
      } else if (IsTableName(name)) {
        std::filesystem::create_hard_link(from, to, error);
      } else {
        continue;
      }
      const uint64_t bytes = error ? 0 : std::filesystem::file_size(to, error);
      if (error) return PinFailure(error, from);
      files_.push_back({name, bytes, (files_.empty() ? 0 : TotalBytes()) + bytes});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ReadOn(const std::string& path, uint64_t count) {
    if (!reading_) {
      QUORATE_RETURN_IF_ERROR(
          FromRocks(rocksdb::Env::Default()->NewSequentialFile(path, &reading_, {})));
    }
    std::string bytes(count, '\0');
    rocksdb::Slice read;
    QUORATE_RETURN_IF_ERROR(FromRocks(reading_->Read(count, &read, bytes.data())));
    if (read.size() < count) return absl::DataLossError(path + " was truncated");
    return bytes;
  }

  const std::shared_ptr<Databases> databases_;
  IncomingPath incoming_;
  std::vector<Entry> files_;
  // How many of the first files have been read to their end, and how many have been released.
  size_t read_ = 0;
  size_t released_ = 0;
  uint64_t offset_ = 0;
  std::unique_ptr<rocksdb::SequentialFile> reading_;
};

// Each table is verified as soon as the next begins, while it is still in the page cache.
class ReceivedFiles final : public Replacement {
 public:
  explicit ReceivedFiles(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)), incoming_(databases_) {}

  absl::Status Add(std::string_view name, std::string_view bytes) override {
    if (!file_ || name != name_) QUORATE_RETURN_IF_ERROR(BeginFile(name));
    QUORATE_RETURN_IF_ERROR(WithRoom(bytes.size(), [&] { return file_->Write(offset_, bytes); }));
    // On ext4, a sync of the log can wait for all of this file's sync, so that must stay short.
    file_->StartWriteback();
    offset_ += bytes.size();
    incoming_.AddBytes(bytes.size());
    return absl::OkStatus();
  }

  // Opening the database checks the MANIFEST, and that each table in it is here in full.
  absl::Status Finish() override {
    if (finished_) return absl::OkStatus();
    if (manifest_.empty()) return absl::DataLossError("a snapshot has no files");
    QUORATE_RETURN_IF_ERROR(EndFile());
    QUORATE_RETURN_IF_ERROR(WithRoom(
        0, [&] { return SystemDisk().Replace(incoming_.path(), "CURRENT", manifest_ + "\n"); }));
    QUORATE_RETURN_IF_ERROR(Database::Open(databases_->space(), Reserve::Need::kDeferrable,
                                           incoming_.path(), /*create=*/false)
                                .status());
    finished_ = true;
    return absl::OkStatus();
  }

  absl::Status Install() override {
    QUORATE_RETURN_IF_ERROR(Finish());
    return incoming_.Install();
  }

 private:
  absl::Status WithRoom(uint64_t bytes, absl::FunctionRef<absl::Status()> write) const {
    Reserve* reserve = databases_->space().reserve;
    return reserve != nullptr ? reserve->Write(Reserve::Need::kDeferrable, bytes, write) : write();
  }

  absl::Status BeginFile(std::string_view name) {
    const bool expected = manifest_.empty() ? IsManifestName(name) : IsTableName(name);
    if (!expected || !names_.emplace(name).second) {
      return absl::InvalidArgumentError(
          fmt::format("a snapshot has the unexpected file \"{}\"",
                      absl::CHexEscape(AbslView(name.substr(0, 64)))));
    }
    QUORATE_RETURN_IF_ERROR(EndFile());
    if (manifest_.empty()) manifest_ = name;
    name_ = name;
    offset_ = 0;
    return WithRoom(0, [&]() -> absl::Status {
      QUORATE_RETURN_IF_ERROR(SystemDisk().CreateDirectory(incoming_.path()));
      QUORATE_ASSIGN_OR_RETURN(file_, SystemDisk().Open(JoinPath(incoming_.path(), name_)));
      return absl::OkStatus();
    });
  }

  absl::Status EndFile() {
    if (!file_) return absl::OkStatus();
    if (name_ != manifest_) QUORATE_RETURN_IF_ERROR(VerifyTable(JoinPath(incoming_.path(), name_)));
    return std::exchange(file_, nullptr)->Sync();
  }

  const std::shared_ptr<Databases> databases_;
  IncomingPath incoming_;
  std::string manifest_;
  std::set<std::string> names_;
  // The file that is being written.
  std::unique_ptr<File> file_;
  std::string name_;
  uint64_t offset_ = 0;
  bool finished_ = false;
};

}  // namespace

uint32_t RocksFileFormat() { return ROCKSDB_MAJOR * 1000 + ROCKSDB_MINOR; }

absl::StatusOr<std::unique_ptr<PinnedFiles>> PinRocksFiles(std::shared_ptr<Databases> databases) {
  auto files = std::make_unique<LinkedFiles>(std::move(databases));
  QUORATE_RETURN_IF_ERROR(files->Pin());
  return files;
}

absl::StatusOr<std::unique_ptr<Replacement>> ReceiveRocksFiles(
    std::shared_ptr<Databases> databases) {
  return std::make_unique<ReceivedFiles>(std::move(databases));
}

}  // namespace quorate::engine
