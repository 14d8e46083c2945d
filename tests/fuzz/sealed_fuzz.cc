// Sealed objects. The parts of the input are the head and the bodies. Their sizes and checksums are
// added here, as anyone who can write to the bucket could.
#include <boost/endian/arithmetic.hpp>
#include <boost/endian/conversion.hpp>

#include "member/common/base/hash.h"
#include "tests/fuzz/sealing.h"
#include "tests/fuzz/targets.h"
#include "tests/support/memory_bucket.h"

namespace quorate::fuzz {
namespace {

using BodySize = boost::endian::little_uint32_t;
using RecordChecksum = boost::endian::little_uint64_t;

constexpr size_t kHeadBytes = 65;
constexpr std::string_view kSecret = "a secret of thirty-two characters";
// All that was ever encrypted with kSecret.
const Parts kSecretFrames = {"first", "", std::string(100, 'x')};

std::string Stored(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

std::string ObjectOf(const Parts& parts) {
  std::string object;
  uint64_t checksum = 0;
  for (const std::string& part : parts) {
    const std::string record = object.empty() ? part : Stored(BodySize(part.size())) + part;
    checksum = Checksum(record, checksum);
    object += record + Stored(RecordChecksum(checksum));
  }
  return object;
}

Parts PartsOf(std::string_view object) {
  Parts parts = {std::string(object.substr(0, kHeadBytes))};
  object.remove_prefix(kHeadBytes + sizeof(RecordChecksum));
  while (!object.empty()) {
    const size_t size =
        boost::endian::load_little_u32(reinterpret_cast<const uint8_t*>(&object[0]));
    parts.emplace_back(object.substr(sizeof(BodySize), size));
    object.remove_prefix(sizeof(BodySize) + size + sizeof(RecordChecksum));
  }
  return parts;
}

std::string Sealed(const Parts& frames, std::string_view secret) {
  MemoryBucket bucket;
  Seal(bucket, "object", secret, frames);
  return bucket.Contents().at("object");
}

struct Opened {
  Parts frames;
  bool whole;
};

Opened Open(const std::string& object, std::string_view secret) {
  MemoryBucket bucket;
  bucket.Set("object", object);
  Parts frames;
  const absl::Status status =
      bucket::ReadFramedObject(bucket, "object", secret, [&](std::string_view frame) {
        frames.emplace_back(frame);
        return absl::OkStatus();
      });
  QUORATE_CHECK(status.ok() || absl::IsDataLoss(status) || absl::IsFailedPrecondition(status), "{}",
                status.ToString());
  return {std::move(frames), status.ok()};
}

// Any frames come back as they were sealed. With a byte changed or the end cut off, the object is
// refused, and gives no wrong frame before that.
void CheckRoundTrip(const Parts& frames, std::string_view input) {
  const std::string_view secret =
      Choose(input, 0, 2) == 0 ? "" : "another secret, and just as long";
  std::string object = Sealed(frames, secret);
  const Opened intact = Open(object, secret);
  QUORATE_CHECK(intact.whole && intact.frames == frames, "no round trip");
  const size_t place = Choose(input, 1, object.size());
  object[place] ^= 1 + Choose(input, 2, 255);
  for (const Opened& damaged : {Open(object, secret), Open(object.substr(0, place), secret)}) {
    QUORATE_CHECK(!damaged.whole && Begins(frames, damaged.frames), "damage at {} got by", place);
  }
}

// Without the secret, nothing can be forged, reordered or left out.
bool RunSealed(std::string_view input) {
  const Parts parts = Split(input);
  CheckRoundTrip(parts, input);
  const std::string object = ObjectOf(parts);
  const Opened decrypted = Open(object, kSecret);
  QUORATE_CHECK(
      decrypted.whole ? decrypted.frames == kSecretFrames : Begins(kSecretFrames, decrypted.frames),
      "a forgery got by");
  return Open(object, "").whole || decrypted.whole;
}

Inputs SealedSeeds() {
  return {Join(PartsOf(Sealed(kSecretFrames, ""))), Join(PartsOf(Sealed(kSecretFrames, kSecret)))};
}

}  // namespace

const Target kSealed = {"sealed", RunSealed, SealedSeeds};

}  // namespace quorate::fuzz
