#include "member/store/author.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/hash.h"
#include "member/common/base/utf8.h"

namespace quorate::store {
namespace {

// The tag of a field 15 of bytes. The length follows in one byte.
constexpr char kAuthorTag = 15 << 3 | 2;
constexpr size_t kAuthorHeadBytes = 2;
constexpr size_t kMaxUserBytes = 76;
constexpr size_t kCutMarkBytes = 11;

}  // namespace

uint32_t AuthorClass(size_t bytes) {
  const auto* largest = std::end(kAuthorBytesByClass) - 1;
  return std::lower_bound(kAuthorBytesByClass, largest, bytes) - kAuthorBytesByClass;
}

void SetUser(std::string_view name, api::Author& author) {
  if (name.size() <= kMaxUserBytes) return author.set_user(name.data(), name.size());
  author.set_user(fmt::format("{}...{:08x}", CutUtf8(name, kMaxUserBytes - kCutMarkBytes),
                              static_cast<uint32_t>(Checksum(name))));
}

void EncodeAuthor(const api::Author& author, std::string& bytes) {
  bytes = {kAuthorTag, 0};
  author.AppendToString(&bytes);
  bytes[1] = static_cast<char>(bytes.size() - kAuthorHeadBytes);
}

StoredRecord::StoredRecord(std::string_view stored) : record(stored) {
  if (stored.size() < kAuthorHeadBytes || stored[0] != kAuthorTag) return;
  author = stored.substr(0, kAuthorHeadBytes + static_cast<uint8_t>(stored[1]));
  record.remove_prefix(author.size());
}

std::optional<api::Author> StoredRecord::ParseAuthor() const {
  api::Author parsed;
  if (author.empty() ||
      !parsed.ParseFromArray(author.data() + kAuthorHeadBytes,
                             static_cast<int>(author.size() - kAuthorHeadBytes))) {
    return std::nullopt;
  }
  return parsed;
}

}  // namespace quorate::store
