// An object is a head and then records. Numbers are little-endian.
//
//   head:    "QUORATE", version, cipher, salt, key check, stream header; checksum
//   record:  size of the body (4 bytes), body; checksum
//
// A body is a frame in zstd, and the last body is empty. With encryption each is then one message
// of a secretstream. A checksum is the XXH3 (8 bytes) of what precedes it in its head or record,
// seeded with the checksum before. Later versions must keep the head's size, and its first two and
// last fields, so that a newer object is not taken for a damaged one.
#include "member/backup/bucket/framed_object.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <sodium.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <optional>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/common/base/running_digest.h"
#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"

namespace quorate::bucket {
namespace {

constexpr std::array<char, 7> kFrameMagic = {'Q', 'U', 'O', 'R', 'A', 'T', 'E'};
constexpr uint8_t kFrameFormat = 1;
constexpr int kCompressionLevel = 1;
constexpr int kShortestKey = 32;

constexpr size_t kSizeBytes = 4;
constexpr size_t kChecksumBytes = 8;
constexpr size_t kCipherOverhead = crypto_secretstream_xchacha20poly1305_ABYTES;
constexpr size_t kLargestBody = ZSTD_COMPRESSBOUND(kMaxFrameBytes) + kCipherOverhead;

using CipherState = crypto_secretstream_xchacha20poly1305_state;

struct Head {
  std::array<char, 7> magic = kFrameMagic;
  uint8_t version = kFrameFormat;
  uint8_t encrypted = 0;
  std::array<uint8_t, 16> salt{};
  std::array<uint8_t, 16> key_check{};
  std::array<uint8_t, crypto_secretstream_xchacha20poly1305_HEADERBYTES> stream{};
};
static_assert(sizeof(Head) == 65);

// One object's key, and a value that tells a wrong secret from damage.
struct Derived {
  std::array<uint8_t, crypto_secretstream_xchacha20poly1305_KEYBYTES> key;
  decltype(Head::key_check) check;
};

uint8_t* Unsigned(char* bytes) { return reinterpret_cast<uint8_t*>(bytes); }
const uint8_t* Unsigned(const char* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }

void StartSodium() { QUORATE_CHECK(sodium_init() >= 0, "libsodium cannot start"); }

// BLAKE2b of the secret, keyed with the salt. A new object is written about every second, which
// rules out a slow password hash. The minimum length of the secret makes up for that.
Derived Derive(std::string_view secret, const Head& head) {
  Derived derived;
  crypto_generichash(reinterpret_cast<uint8_t*>(&derived), sizeof derived,
                     Unsigned(&secret.front()), secret.size(), head.salt.data(), head.salt.size());
  return derived;
}

// Takes an object's bytes in pieces, and passes its frames on.
class FrameReader {
 public:
  FrameReader(std::string name, std::string_view secret, Sink sink)
      : name_(std::move(name)), secret_(secret), sink_(sink) {}

  absl::Status Take(std::string_view bytes) {
    while (!bytes.empty()) {
      if (ended_) return Damaged("has extra data after its end");
      const std::string_view piece = bytes.substr(0, needed_ - pending_.size());
      pending_ += piece;
      bytes.remove_prefix(piece.size());
      if (pending_.size() == needed_) QUORATE_RETURN_IF_ERROR(Advance());
    }
    return absl::OkStatus();
  }

  absl::Status End() const { return ended_ ? absl::OkStatus() : Damaged("is truncated"); }

 private:
  absl::Status Damaged(std::string_view fault) const {
    return absl::DataLossError(fmt::format(
        "{} {}; replace it with an intact copy, or restore a point that does not need it", name_,
        fault));
  }

  absl::Status Advance() {
    if (needed_ == kSizeBytes) {
      const size_t size = boost::endian::load_little_u32(Unsigned(pending_.data()));
      if (size > kLargestBody) return Damaged("was altered");
      needed_ += size + kChecksumBytes;
      return absl::OkStatus();
    }
    const std::string_view checked(pending_.data(), needed_ - kChecksumBytes);
    checksum_ = Checksum(checked, checksum_);
    if (checksum_ != boost::endian::load_little_u64(Unsigned(&pending_[checked.size()]))) {
      return Damaged("was altered");
    }
    QUORATE_RETURN_IF_ERROR(begun_ ? OpenBody(checked.substr(kSizeBytes)) : OpenHead());
    begun_ = true;
    pending_.clear();
    needed_ = kSizeBytes;
    return absl::OkStatus();
  }

  absl::Status OpenHead() {
    Head head;
    std::memcpy(&head, pending_.data(), sizeof head);
    const auto refuse = [this](std::string_view cause) {
      return absl::FailedPreconditionError(fmt::format("{} {}", name_, cause));
    };
    if (head.magic != kFrameMagic) return Damaged("was altered");
    if (head.version != kFrameFormat) {
      return refuse(fmt::format("has format {}, and this program reads {}; use a newer Quorate",
                                head.version, kFrameFormat));
    }
    if (head.encrypted == 0) {
      if (secret_.empty()) return absl::OkStatus();
      return refuse(
          "is not encrypted, but a key was given; if the archive is meant to be unencrypted, give "
          "no key");
    }
    if (secret_.empty()) return refuse("is encrypted; give its key");
    StartSodium();
    const Derived derived = Derive(secret_, head);
    if (derived.check != head.key_check) {
      return refuse("is encrypted with another key; give the one that it was written with");
    }
    crypto_secretstream_xchacha20poly1305_init_pull(&cipher_.emplace(), head.stream.data(),
                                                    derived.key.data());
    return absl::OkStatus();
  }

  absl::Status OpenBody(std::string_view body) {
    if (cipher_) {
      if (body.size() < kCipherOverhead) return Damaged("was altered");
      decrypted_.resize(body.size() - kCipherOverhead);
      if (crypto_secretstream_xchacha20poly1305_pull(&*cipher_, Unsigned(decrypted_.data()),
                                                     nullptr, nullptr, Unsigned(&body.front()),
                                                     body.size(), nullptr, 0) != 0) {
        return Damaged("was altered");
      }
      body = decrypted_;
    }
    ended_ = body.empty();
    if (ended_) return absl::OkStatus();
    // zstd's two values for "unknown" and "error" are past the limit too.
    const uint64_t size = ZSTD_getFrameContentSize(body.data(), body.size());
    if (size > kMaxFrameBytes) return Damaged("was altered");
    frame_.resize(size);
    if (ZSTD_decompressDCtx(zstd_.get(), frame_.data(), size, body.data(), body.size()) != size) {
      return Damaged("was altered");
    }
    return sink_(frame_);
  }

  const std::string name_;
  const std::string_view secret_;
  const Sink sink_;
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::optional<CipherState> cipher_;
  // The head or record that is being received, and its size as far as that is known.
  std::string pending_;
  size_t needed_ = sizeof(Head) + kChecksumBytes;
  uint64_t checksum_ = 0;
  bool begun_ = false;
  bool ended_ = false;
  std::string decrypted_;
  std::string frame_;
};

}  // namespace

absl::StatusOr<std::string> CleanKey(std::string_view text) {
  std::string key = absl::StrReplaceAll(AbslView(StripBomAndNewlines(text)), {{"\r\n", "\n"}});
  constexpr std::string_view kRemedy = "make one with `openssl rand -base64 32`";
  if (key.find('\0') != std::string::npos || !IsUtf8(key)) {
    return absl::InvalidArgumentError(
        fmt::format("the encryption key is not UTF-8 text; {}", kRemedy));
  }
  const auto characters =
      std::ranges::count_if(key, [](uint8_t byte) { return byte >> 6 != 0b10; });
  if (characters < kShortestKey) {
    return absl::InvalidArgumentError(
        fmt::format("the encryption key has {} characters, and needs {}; {}", characters,
                    kShortestKey, kRemedy));
  }
  return key;
}

absl::StatusOr<std::string> ReadKey(Disk& disk, const std::string& path) {
  if (path.empty()) return "";
  absl::StatusOr<std::string> key = disk.Read(path);
  if (key.ok()) key = CleanKey(*key);
  if (key.ok()) return key;
  return absl::FailedPreconditionError(
      fmt::format("cannot use the encryption key in {}: {}", path, Message(key.status())));
}

struct FrameWriter::Parts {
  // Adds the checksum to `record`, and sends it.
  void Send() {
    checksum = Checksum(record, checksum);
    record.resize(record.size() + kChecksumBytes);
    boost::endian::store_little_u64(Unsigned(&record[record.size() - kChecksumBytes]), checksum);
    digest.Add(record);
    size += record.size();
    if (status.ok()) status = upload->Write(record);
  }

  void SendBody(std::string_view body) {
    const size_t body_size = body.size() + (cipher ? kCipherOverhead : 0);
    record.resize(kSizeBytes + body_size);
    boost::endian::store_little_u32(Unsigned(record.data()), body_size);
    if (cipher) {
      const uint8_t tag = body.empty() ? crypto_secretstream_xchacha20poly1305_TAG_FINAL : 0;
      crypto_secretstream_xchacha20poly1305_push(&*cipher, Unsigned(&record[kSizeBytes]), nullptr,
                                                 reinterpret_cast<const uint8_t*>(body.data()),
                                                 body.size(), nullptr, 0, tag);
    } else {
      std::ranges::copy(body, record.begin() + kSizeBytes);
    }
    Send();
  }

  std::unique_ptr<Upload> upload;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::optional<CipherState> cipher;
  // After a failure, nothing more is sent.
  absl::Status status;
  std::string compressed;
  std::string record;
  uint64_t checksum = 0;
  uint64_t size = 0;
  RunningDigest digest;
};

FrameWriter::FrameWriter(Bucket& bucket, const std::string& key, std::string_view secret)
    : parts_(std::make_unique<Parts>()) {
  parts_->upload = bucket.Put(key);
  Head head;
  if (!secret.empty()) {
    StartSodium();
    head.encrypted = 1;
    randombytes_buf(head.salt.data(), head.salt.size());
    const Derived derived = Derive(secret, head);
    head.key_check = derived.check;
    crypto_secretstream_xchacha20poly1305_init_push(&parts_->cipher.emplace(), head.stream.data(),
                                                    derived.key.data());
  }
  parts_->record.assign(reinterpret_cast<const char*>(&head), sizeof head);
  parts_->Send();
}

FrameWriter::~FrameWriter() = default;

absl::Status FrameWriter::Add(std::string_view frame) {
  if (frame.size() > kMaxFrameBytes) {
    parts_->status.Update(absl::OutOfRangeError(
        fmt::format("a frame of {} bytes is too large to archive; the limit is {}", frame.size(),
                    kMaxFrameBytes)));
  }
  QUORATE_RETURN_IF_ERROR(parts_->status);
  std::string& compressed = parts_->compressed;
  compressed.resize(std::max(compressed.size(), ZSTD_compressBound(frame.size())));
  const size_t size = ZSTD_compressCCtx(parts_->zstd.get(), compressed.data(), compressed.size(),
                                        frame.data(), frame.size(), kCompressionLevel);
  QUORATE_CHECK(!ZSTD_isError(size), "zstd failed: {}", ZSTD_getErrorName(size));
  parts_->SendBody({compressed.data(), size});
  return parts_->status;
}

absl::StatusOr<StoredObject> FrameWriter::Finish() {
  parts_->SendBody("");
  QUORATE_RETURN_IF_ERROR(parts_->status);
  QUORATE_RETURN_IF_ERROR(parts_->upload->Finish());
  return StoredObject{parts_->size, absl::BytesToHexString(parts_->digest.Finish())};
}

absl::Status ReadFramedObject(Bucket& bucket, const std::string& key, std::string_view secret,
                              Sink sink) {
  FrameReader reader(bucket.Describe(key), secret, sink);
  QUORATE_RETURN_IF_ERROR(
      bucket.Get(key, [&reader](std::string_view bytes) { return reader.Take(bytes); }));
  return reader.End();
}

}  // namespace quorate::bucket
