#include "member/store/tokens.h"

#include <algorithm>

#include "member/store/tables.h"

namespace quorate::store {
namespace {

uint64_t Deadline(const api::TokenRecord& record) {
  return record.touched_ms() + record.ttl_ms() + 2 * Tokens::ReportIntervalMs(record.ttl_ms());
}

}  // namespace

uint64_t Tokens::ReportIntervalMs(uint64_t ttl_ms) { return std::min<uint64_t>(ttl_ms / 8, 2000); }

const std::string* Tokens::UserOf(const std::string& hash) const {
  const auto token = records_.find(hash);
  return token == records_.end() ? nullptr : &token->second.user();
}

bool Tokens::AnyExpired(uint64_t now_ms) const {
  return !deadlines_.empty() && deadlines_.begin()->first <= now_ms;
}

void Tokens::Issue(const std::string& hash, const std::string& user, uint64_t ttl_ms,
                   uint64_t now_ms) {
  api::TokenRecord record;
  record.set_user(user);
  record.set_ttl_ms(ttl_ms);
  record.set_touched_ms(now_ms);
  Save(batch_, Table::kTokens, hash, record);
  Insert(hash, std::move(record));
}

void Tokens::Touch(const std::string& hash, uint64_t now_ms) {
  const auto token = records_.find(hash);
  if (token != records_.end()) Issue(hash, token->second.user(), token->second.ttl_ms(), now_ms);
}

void Tokens::Expire(uint64_t now_ms) {
  while (AnyExpired(now_ms)) End(records_.find(deadlines_.begin()->second));
}

void Tokens::EndAllOf(const std::string& user) {
  for (auto token = records_.begin(); token != records_.end();) {
    token = token->second.user() == user ? End(token) : std::next(token);
  }
}

void Tokens::EndAll() {
  while (!records_.empty()) End(records_.begin());
}

absl::Status Tokens::Load(std::string_view hash, std::string_view bytes) {
  api::TokenRecord record;
  QUORATE_RETURN_IF_ERROR(Parse(bytes, record));
  Insert(std::string(hash), std::move(record));
  return absl::OkStatus();
}

void Tokens::Insert(const std::string& hash, api::TokenRecord record) {
  api::TokenRecord& stored = records_[hash];
  deadlines_.erase({Deadline(stored), hash});
  stored = std::move(record);
  deadlines_.emplace(Deadline(stored), hash);
}

Tokens::Records::iterator Tokens::End(Records::iterator token) {
  Erase(batch_, Table::kTokens, token->first);
  deadlines_.erase({Deadline(token->second), token->first});
  return records_.erase(token);
}

}  // namespace quorate::store
