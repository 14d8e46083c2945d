// The lines of the audit log. No I/O. docs/audit.md describes their fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "member/store/store.h"

namespace quorate::audit {

// A call that has ended, or one request of a stream.
struct CallLine {
  // Such as "/etcdserverpb.KV/Range".
  std::string_view path;
  std::string user;
  bool trusted = false;
  std::string client;
  // From DetailsOf. If it is empty, the next two stand for it.
  std::string details;
  std::string key;
  std::string range_end;
};

// Collects lines, so that they are written together.
class Lines {
 public:
  // Ignores the cluster's own housekeeping, and what a standby copies.
  void AddChange(const store::AppliedCommand& applied);
  void AddCall(const CallLine& call, const absl::Status& status, uint64_t time_ms);

  static std::string LossLine(uint64_t count, uint64_t time_ms);

  uint64_t count() const { return count_; }
  size_t bytes() const { return text_.size(); }
  std::string Take();

 private:
  void Begin(std::string_view kind, uint64_t time_ms);
  void AddCaller(std::string_view user, bool trusted, std::string_view client);
  void AddKeys(std::span<const store::Event> events);
  void End();

  std::string text_;
  uint64_t count_ = 0;
  // Many lines share their millisecond.
  uint64_t time_ms_ = 0;
  std::string time_text_;
};

}  // namespace quorate::audit
