#pragma once

#include <memory>
#include <string>

#include "member/follow/context.h"
#include "member/follow/leader/source_records.h"

namespace quorate::follow {

// A folder in the data directory, which is deleted with the last pointer to this. Its methods
// block, so call them in the worker queue that it was made for.
class Scratch {
 public:
  static std::shared_ptr<Scratch> Make(Context& context, WorkerQueue queue);
  ~Scratch();

  const Connectors& connectors() const { return connectors_; }
  std::string Path(std::string_view name) const { return JoinPath(folder_, name); }

  absl::Status Write(std::string_view name, uint64_t offset, std::string_view bytes) const;

  // An engine in the folder, which is created at the first call.
  absl::StatusOr<engine::Engine*> Engine();

  // What the folder holds, once it is filled.
  std::unique_ptr<SourceRecords> records;

 private:
  Scratch(const Connectors& connectors, std::string folder)
      : connectors_(connectors), folder_(std::move(folder)) {}

  const Connectors connectors_;
  const std::string folder_;
  std::unique_ptr<engine::Engine> engine_;
};

}  // namespace quorate::follow
