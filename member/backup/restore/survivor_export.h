// Admin.Export, which streams a survivor's data: the survivor reads with ExportReader, and the new
// member writes with ExportImporter.
#pragma once

#include <optional>

#include "member/backup/archive/restored_data.h"
#include "member/common/api/admin.pb.h"
#include "member/common/api/peer.pb.h"
#include "member/store/store.h"

namespace quorate::replica {
class Replica;
}

namespace quorate::restore {

// Turns a fenced member's state and log, without its archive backlog, into responses.
class ExportReader {
 public:
  // Call it on the event loop. The replica must have halted, and must outlive this object.
  explicit ExportReader(const replica::Replica& replica);

  bool done() const;
  // Blocks. Any thread may call it.
  absl::StatusOr<admin::v1::ExportResponse> Next();

 private:
  const replica::Replica& replica_;
  const std::shared_ptr<const engine::Reader> view_;
  std::optional<std::string> next_key_ = "";
  uint64_t next_index_;
};

// Fills an engine with those responses. It applies the entire log, because the tail may hold
// acknowledged writes whose commit the survivor never learned of. Every call blocks.
class ExportImporter {
 public:
  explicit ExportImporter(engine::Engine& engine) : engine_(engine) {}

  absl::Status Add(const admin::v1::ExportResponse& response);
  absl::StatusOr<archive::RestoredData> Finish();

 private:
  absl::Status Open();
  absl::Status Apply(const std::string& bytes);

  engine::Engine& engine_;
  std::unique_ptr<engine::Replacement> replacement_;
  api::Records records_;
  std::unique_ptr<store::Store> store_;
  uint64_t time_ms_ = 0;
};

}  // namespace quorate::restore
