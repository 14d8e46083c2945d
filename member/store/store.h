#pragma once

#include <memory>
#include <optional>

#include "member/api/command.pb.h"
#include "member/api/raft.pb.h"
#include "member/base/ids.h"
#include "member/engine/engine.h"
#include "member/store/auth.h"
#include "member/store/history.h"

namespace quorate::store {

// What a command came to, for the member that proposed it.
struct Answer {
  uint64_t request;
  absl::StatusOr<api::Result> result;
};

// The state machine: keys and their history, auth and members. The same entries give the same
// state on every member. Use it from one thread. After any call has failed, stop the member.
class Store {
 public:
  // Reads the whole engine, to rebuild what is kept in memory. It changes nothing.
  static absl::StatusOr<std::unique_ptr<Store>> Open(engine::Engine& engine);

  // The last entry that was applied.
  const api::Position& applied() const { return applied_; }
  const api::Configuration& configuration() const { return configuration_; }
  const History& history() const { return history_; }
  const Auth& auth() const { return auth_; }

  // Whether the command's caller may make it now. Apply decides this again.
  absl::Status Authorize(const api::Command& command) const;

  // Applies the next entry, in memory. A command that is refused is no failure of this call: it
  // changes nothing, and the refusal is its answer. Only commands from `self` are answered.
  absl::StatusOr<std::optional<Answer>> Apply(const api::Entry& entry, MemberId self);

  // Hands the engine all that was applied, in one batch with the applied position. It also goes
  // on freeing compacted history, so call it again while history().sweeping().
  absl::Status Commit();

  // The records as of the last Commit, for another thread to read.
  std::shared_ptr<const engine::Reader> View() const;

  // Keeps this store readable while the engine's content is replaced. Nothing can be applied.
  void Freeze();
  bool frozen() const { return frozen_ != nullptr; }

 private:
  explicit Store(engine::Engine& engine) : engine_(engine), history_(engine), auth_(batch_) {}

  absl::Status Load(std::string_view key, std::string_view bytes);
  absl::Status Execute(api::Command& command, uint64_t time_ms, api::Result* result);

  engine::Engine& engine_;
  std::shared_ptr<const engine::Reader> frozen_;
  engine::Batch batch_;
  api::Position applied_;
  api::Configuration configuration_;
  History history_;
  Auth auth_;
};

}  // namespace quorate::store
