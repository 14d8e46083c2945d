#include "member/store/encoded_kvs.h"

#include <algorithm>
#include <numeric>

#include "member/common/api/kv.pb.h"
#include "member/common/etcd/wire_format.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

constexpr int kKvsField = etcdserverpb::RangeResponse::kKvsFieldNumber;
// A KeyValue has four numbers.
constexpr size_t kMaxNumbersBytes = 4 * etcd::kMaxNumberFieldBytes;

size_t MaxSizeWithoutValue(std::string_view key) {
  return etcd::FieldSize(etcd::FieldSize(key.size()) + kMaxNumbersBytes);
}

void AppendWithoutValue(std::string_view key, Revision mod_revision, const KeyState& state,
                        std::string& out) {
  using mvccpb::KeyValue;
  std::array<char, kMaxNumbersBytes> numbers;
  char* end = numbers.data();
  const auto write = [&](int field, int64_t number) {
    if (number != 0) end = etcd::WriteNumber(field, number, end);
  };
  write(KeyValue::kCreateRevisionFieldNumber, state.create_revision);
  write(KeyValue::kModRevisionFieldNumber, mod_revision);
  write(KeyValue::kVersionFieldNumber, state.version);
  write(KeyValue::kLeaseFieldNumber, state.lease);
  const size_t numbers_size = end - numbers.data();
  etcd::AppendFieldStart(kKvsField, etcd::FieldSize(key.size()) + numbers_size, out);
  etcd::AppendBytes(KeyValue::kKeyFieldNumber, key, out);
  out.append(numbers.data(), numbers_size);
}

}  // namespace

void EncodedKvs::Add(const KeyEntry& entry, const KeyChange& put) {
  const size_t most = with_values_ ? etcd::FieldSize(put.bytes) : MaxSizeWithoutValue(entry.key);
  StartPieceUnlessRoomFor(most);
  std::string& piece = pieces_.back();
  if (!with_values_ && &put == &entry.changes.back()) {
    // Growing step by step would copy the piece, and leave up to half of it unused.
    if (pieces_.size() > 1 && piece.empty()) piece.reserve(piece_bytes_);
    const size_t before = piece.size();
    AppendWithoutValue(entry.key, put.revision, entry, piece);
    filled_ += piece.size() - before;
    bytes_ += piece.size() - before;
    return;
  }
  unread_.push_back({{entry, put}, pieces_.size() - 1, with_values_ ? filled_ : piece.size()});
  filled_ += most;
  // Without its value, the element is also kept in a string of its own for a while.
  bytes_ += sizeof(Unread) + sizeof(size_t) + most + (with_values_ ? 0 : sizeof(piece) + most);
}

void EncodedKvs::StartPieceUnlessRoomFor(size_t bytes) {
  if (!pieces_.empty() && filled_ + bytes <= piece_bytes_) return;
  pieces_.emplace_back();
  filled_ = 0;
}

absl::StatusOr<Pieces> EncodedKvs::Finish(RecordReader read) && {
  QUORATE_RETURN_IF_ERROR(with_values_ ? CopyRecords(read) : InsertEarlierPuts(read));
  return std::move(pieces_);
}

// `take` gets a position in `unread_`, and that record.
absl::Status EncodedKvs::ReadEach(
    RecordReader read, absl::FunctionRef<absl::Status(size_t, std::string_view)> take) const {
  absl::InlinedVector<size_t, 1> positions(unread_.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::sort(positions, [&](size_t a, size_t b) {
    return unread_[a].record.change < unread_[b].record.change;
  });
  thread_local std::string bytes;
  for (const size_t position : positions) {
    QUORATE_RETURN_IF_ERROR(read(unread_[position].record, bytes));
    QUORATE_RETURN_IF_ERROR(take(position, bytes));
  }
  return absl::OkStatus();
}

absl::Status EncodedKvs::CopyRecords(RecordReader read) {
  // A piece ends with its last element.
  for (auto last = unread_.rbegin(); last != unread_.rend(); ++last) {
    std::string& piece = pieces_[last->piece];
    if (piece.empty()) piece.resize(last->offset + etcd::FieldSize(last->record.change.bytes));
  }
  return ReadEach(read, [&](size_t position, std::string_view bytes) {
    const auto& [record, piece, offset] = unread_[position];
    const size_t size = record.change.bytes;
    bytes.copy(etcd::WriteFieldStart(kKvsField, size, &pieces_[piece][offset]), size);
    return absl::OkStatus();
  });
}

absl::Status EncodedKvs::InsertEarlierPuts(RecordReader read) {
  std::vector<std::string> elements(unread_.size());
  mvccpb::KeyValue record;
  QUORATE_RETURN_IF_ERROR(ReadEach(read, [&](size_t position, std::string_view bytes) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, record));
    elements[position].reserve(MaxSizeWithoutValue(record.key()));
    AppendWithoutValue(record.key(), record.mod_revision(),
                       {record.create_revision(), record.version(), record.lease()},
                       elements[position]);
    return absl::OkStatus();
  }));
  std::string merged;
  for (size_t next = 0; next < unread_.size(); merged.clear()) {
    const size_t piece = unread_[next].piece;
    size_t copied = 0;
    for (; next < unread_.size() && unread_[next].piece == piece; ++next) {
      merged.append(pieces_[piece], copied, unread_[next].offset - copied).append(elements[next]);
      copied = unread_[next].offset;
    }
    pieces_[piece] = std::string(merged.append(pieces_[piece], copied));
  }
  return absl::OkStatus();
}

}  // namespace quorate::store
