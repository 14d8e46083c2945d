#include "member/follow/leader/scratch.h"

namespace quorate::follow {

std::shared_ptr<Scratch> Scratch::Make(Context& context, WorkerQueue queue) {
  replica::Environment& environment = context.replica().environment();
  // The link belongs to the event loop.
  Connectors connectors = context.connectors();
  connectors.link.reset();
  std::string folder =
      fmt::format("{}/{:016x}", connectors.scratch_folder, environment.random.Next());
  return {new Scratch(connectors, std::move(folder)),
          [&executor = environment.executor, queue](Scratch* last) {
            executor.Offload(
                queue, [owned = std::unique_ptr<Scratch>(last)]() mutable { owned.reset(); },
                [] {});
          }};
}

// What is left after a failure is deleted when the member next starts.
Scratch::~Scratch() {
  records.reset();
  engine_.reset();
  connectors_.disk.Remove(folder_).IgnoreError();
}

absl::Status Scratch::Write(std::string_view name, uint64_t offset, std::string_view bytes) const {
  if (offset == 0) QUORATE_RETURN_IF_ERROR(connectors_.disk.CreateDirectory(folder_));
  QUORATE_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, connectors_.disk.Open(Path(name)));
  return file->Write(offset, bytes);
}

absl::StatusOr<engine::Engine*> Scratch::Engine() {
  if (!engine_) {
    QUORATE_RETURN_IF_ERROR(connectors_.disk.CreateDirectory(folder_));
    QUORATE_ASSIGN_OR_RETURN(engine_, connectors_.create_engine(Path("state")));
  }
  return engine_.get();
}

}  // namespace quorate::follow
