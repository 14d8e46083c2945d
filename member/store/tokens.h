#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "member/common/api/storage.pb.h"
#include "member/engine/engine.h"

namespace quorate::store {

// The tokens that are valid, by hash. They are replicated state, so a token means the same on
// every member. Times are those of log entries, in milliseconds since 1970.
class Tokens {
 public:
  // Changes are added to `batch`.
  explicit Tokens(engine::Batch& batch) : batch_(batch) {}

  // How often a member reports the tokens that were used on it. A token outlives its TTL by twice
  // this, so that a use that is not yet reported still counts.
  static uint64_t ReportIntervalMs(uint64_t ttl_ms);

  // Null if the token is not valid.
  const std::string* UserOf(const std::string& hash) const;
  bool AnyExpired(uint64_t now_ms) const;

  void Issue(const std::string& hash, const std::string& user, uint64_t ttl_ms, uint64_t now_ms);
  void Touch(const std::string& hash, uint64_t now_ms);
  void Expire(uint64_t now_ms);
  void EndAllOf(const std::string& user);
  void EndAll();

  absl::Status Load(std::string_view hash, std::string_view bytes);

 private:
  using Records = std::map<std::string, api::TokenRecord>;

  void Insert(const std::string& hash, api::TokenRecord record);
  Records::iterator End(Records::iterator token);

  engine::Batch& batch_;
  Records records_;
  std::set<std::pair<uint64_t, std::string>> deadlines_;
};

}  // namespace quorate::store
