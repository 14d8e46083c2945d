// Snapshots in memory, for the tests of this folder.
#pragma once

#include <map>
#include <string>

#include "member/backup/etcd_snapshot/bolt_reader.h"
#include "member/backup/etcd_snapshot/bolt_writer.h"
#include "member/common/base/check.h"
#include "member/common/base/hash.h"

namespace quorate::etcd_snapshot {

using Bucket = std::map<std::string, std::string>;
using Database = std::map<std::string, Bucket>;

class StringInput final : public Input {
 public:
  explicit StringInput(std::string bytes) : bytes_(std::move(bytes)) {}

  uint64_t size() const override { return bytes_.size(); }
  absl::Status Read(uint64_t offset, size_t count, std::string& bytes) const override {
    QUORATE_CHECK(offset <= size() && count <= size() - offset, "offset={} count={}", offset,
                  count);
    bytes.assign(bytes_, offset, count);
    return absl::OkStatus();
  }

 private:
  std::string bytes_;
};

inline std::string Encode(const Database& database) {
  std::string pages;
  BoltWriter writer(&pages);
  for (const auto& [name, bucket] : database) {
    for (const auto& [key, value] : bucket) writer.Add(key, value);
    writer.EndBucket(name);
  }
  const std::string meta_pages = writer.Finish();
  return meta_pages + pages;
}

inline std::string WithDigest(const std::string& database) { return database + Sha256(database); }

inline absl::StatusOr<Database> Decode(const std::string& bytes) {
  const StringInput input(bytes);
  QUORATE_ASSIGN_OR_RETURN(const BoltReader reader, BoltReader::Open(input));
  Database database;
  for (const auto& [name, header] : reader.buckets()) {
    Bucket& bucket = database[name];
    QUORATE_RETURN_IF_ERROR(reader.Scan(name, [&](std::string_view key, std::string_view value) {
      bucket.emplace(key, value);
      return absl::OkStatus();
    }));
  }
  return database;
}

}  // namespace quorate::etcd_snapshot
