// Since format 2, a record of the history begins with its author, and the KeyValue follows.
//
// So the author is compacted, copied, archived and restored with its change, and costs no write of
// its own. It is encoded as a field that KeyValue lacks. Checksums and hashes leave it out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/api/author.pb.h"

namespace quorate::store {

// The index has two bits for the size of a change's author. Each class counts as this many bytes.
inline constexpr uint32_t kAuthorBytesByClass[] = {0, 24, 48, 96};
uint32_t AuthorClass(size_t bytes);

// Cuts a name that would not fit the largest class.
void SetUser(std::string_view name, api::Author& author);
void EncodeAuthor(const api::Author& author, std::string& bytes);

// The two parts of a stored record.
struct StoredRecord {
  explicit StoredRecord(std::string_view stored);

  // Unset if the record has none.
  std::optional<api::Author> ParseAuthor() const;

  std::string_view author;
  // An encoded mvccpb::KeyValue.
  std::string_view record;
};

}  // namespace quorate::store
