// Numbers that must not be mistaken for each other. Zero means "none" in each.
#pragma once

#include <cstdint>
#include <type_traits>

namespace quorate {

enum class ClusterId : uint64_t {};
enum class MemberId : uint64_t {};
// A random id that is chosen when a data directory is created, so that a wiped disk gets a new id.
enum class Incarnation : uint64_t {};
enum class Term : uint64_t {};
enum class LogIndex : uint64_t {};

// The plain number, for a message or a wire format.
template <typename Id>
  requires std::is_enum_v<Id>
constexpr uint64_t Raw(Id id) {
  return static_cast<uint64_t>(id);
}

constexpr LogIndex operator+(LogIndex index, uint64_t n) { return LogIndex{Raw(index) + n}; }
constexpr LogIndex operator-(LogIndex index, uint64_t n) { return LogIndex{Raw(index) - n}; }
constexpr uint64_t operator-(LogIndex later, LogIndex earlier) { return Raw(later) - Raw(earlier); }
constexpr Term Next(Term term) { return Term{Raw(term) + 1}; }

}  // namespace quorate
