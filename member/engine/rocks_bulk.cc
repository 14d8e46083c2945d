#include "member/engine/rocks_bulk.h"

#include <rocksdb/convenience.h>
#include <rocksdb/sst_file_writer.h>

#include "member/common/base/disk.h"
#include "member/engine/rocks_incoming.h"

namespace quorate::engine {
namespace {

class RocksBulkLoad final : public BulkLoad {
 public:
  explicit RocksBulkLoad(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)),
        database_(databases_->Current()),
        incoming_(databases_),
        // The database's own files would use up the reserve.
        env_(rocksdb::NewCompositeEnv(std::make_shared<RocksFiles>(databases_->space().reserve,
                                                                   Reserve::Need::kDeferrable))) {
    rocksdb::Options options = database_->db->GetOptions();
    options.env = env_.get();
    table_.emplace(rocksdb::EnvOptions(options), options);
  }

  absl::Status Open() { return FromRocks(table_->Open(incoming_.path())); }

  absl::Status Add(std::string_view key, std::string_view value) override {
    QUORATE_RETURN_IF_ERROR(FromRocks(table_->Put(key, value)));
    incoming_.SetBytes(table_->FileSize());
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    QUORATE_RETURN_IF_ERROR(FromRocks(table_->Finish()));
    rocksdb::Status status = database_->db->Flush({});
    if (status.ok()) {
      rocksdb::IngestExternalFileOptions options;
      options.move_files = true;
      options.write_global_seqno = false;
      databases_->ingesting = true;
      status = database_->db->IngestExternalFile({incoming_.path()}, options);
      databases_->ingesting = false;
    }
    return databases_->StatusUnlessReplaced(*database_, status);
  }

 private:
  const std::shared_ptr<Databases> databases_;
  const std::shared_ptr<Database> database_;
  IncomingPath incoming_;
  const std::unique_ptr<rocksdb::Env> env_;
  std::optional<rocksdb::SstFileWriter> table_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BulkLoad>> BeginRocksBulkLoad(std::shared_ptr<Databases> databases) {
  auto load = std::make_unique<RocksBulkLoad>(std::move(databases));
  QUORATE_RETURN_IF_ERROR(load->Open());
  return load;
}

absl::Status DropRocksBulkExcept(Databases& databases, std::string_view kept) {
  const std::shared_ptr<Database> database = databases.Current();
  std::vector<rocksdb::LiveFileMetaData> tables;
  database->db->GetLiveFilesMetaData(&tables);
  for (const rocksdb::LiveFileMetaData& table : tables) {
    if (!IsDroppedBulk(table.smallestkey, kept)) continue;
    const rocksdb::Slice first = table.smallestkey;
    const rocksdb::Slice last = table.largestkey;
    rocksdb::DB& db = *database->db;
    rocksdb::Status status = db.Flush({});
    if (status.ok()) {
      status = rocksdb::DeleteFilesInRange(&db, db.DefaultColumnFamily(), &first, &last);
    }
    if (!status.ok()) return databases.StatusUnlessReplaced(*database, status);
  }
  return absl::OkStatus();
}

}  // namespace quorate::engine
