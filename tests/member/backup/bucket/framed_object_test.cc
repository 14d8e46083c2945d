#include "member/backup/bucket/framed_object.h"

#include <absl/strings/escaping.h>

#include "member/common/base/hash.h"
#include "member/common/base/hex.h"
#include "tests/member/backup/bucket/fixtures.h"
#include "tests/support/memory_bucket.h"

namespace quorate::bucket {
namespace {

using Frames = std::vector<std::string>;

const std::string kSecret = "0123456789abcdef0123456789abcdef";
constexpr size_t kHeadBytes = 65;

std::string FramedObject(const Frames& frames, const std::string& secret) {
  MemoryBucket bucket;
  FrameWriter writer(bucket, "o", secret);
  for (const std::string& frame : frames) EXPECT_OK(writer.Add(frame));
  const StoredObject stored = writer.Finish().value();
  std::string bytes = bucket.Contents().at("o");
  EXPECT_EQ(stored.size, bytes.size());
  EXPECT_EQ(stored.sha256, absl::BytesToHexString(Sha256(bytes)));
  return bytes;
}

absl::Status Open(const std::string& bytes, const std::string& secret, Frames& frames) {
  MemoryBucket bucket;
  bucket.Set("o", bytes);
  return ReadFramedObject(bucket, "o", secret, [&frames](std::string_view frame) {
    frames.emplace_back(frame);
    return absl::OkStatus();
  });
}

absl::Status Open(const std::string& bytes, const std::string& secret) {
  Frames frames;
  return Open(bytes, secret, frames);
}

// The head and the records, each without its checksum.
std::vector<std::string> Pieces(const std::string& bytes) {
  std::vector<std::string> pieces = {bytes.substr(0, kHeadBytes)};
  for (size_t at = kHeadBytes + 8; at < bytes.size(); at += pieces.back().size() + 8) {
    uint32_t size = 0;
    std::memcpy(&size, &bytes[at], sizeof size);
    pieces.push_back(bytes.substr(at, sizeof size + size));
  }
  return pieces;
}

std::string WithChecksums(const std::vector<std::string>& pieces) {
  std::string bytes;
  uint64_t checksum = 0;
  for (const std::string& piece : pieces) {
    checksum = Checksum(piece, checksum);
    bytes += piece + std::string(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  }
  return bytes;
}

TEST(FramedObject, RoundTripsFrames) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    machines::SeededRandom dice(seed);
    const std::string secret = dice.Chance(0.5) ? kSecret : "";
    Frames frames(dice.Below(6));
    for (std::string& frame : frames) {
      const size_t size = dice.Below(1 << dice.Below(19));
      frame = dice.Chance(0.5) ? Noise(dice, size) : std::string(size, 'x');
    }
    Frames read;
    ASSERT_OK(Open(FramedObject(frames, secret), secret, read)) << "seed " << seed;
    ASSERT_TRUE(read == frames) << "seed " << seed;
  }
}

TEST(FramedObject, CompressesAndEncrypts) {
  EXPECT_LT(FramedObject({std::string(1 << 20, 'x')}, kSecret).size(), 1000);
  EXPECT_THAT(FramedObject({"in the clear"}, ""), testing::HasSubstr("in the clear"));
  EXPECT_THAT(FramedObject({"in the clear"}, kSecret),
              testing::Not(testing::HasSubstr("the clear")));
  EXPECT_NE(Pieces(FramedObject({"a"}, kSecret))[1], Pieces(FramedObject({"a"}, kSecret))[1]);
}

TEST(FramedObject, NoticesEveryCutAndEveryChangedByte) {
  const Frames frames = {"first", "", "third"};
  for (const std::string& secret : {kSecret, std::string()}) {
    const std::string bytes = FramedObject(frames, secret);
    EXPECT_THAT(Open(bytes + "x", secret), Fails(kDataLoss, "extra data after its end"));
    for (size_t at = 0; at < bytes.size(); ++at) {
      EXPECT_THAT(Open(bytes.substr(0, at), secret),
                  Fails(kDataLoss, "s3://memory/o is truncated"));
      std::string altered = bytes;
      altered[at] = static_cast<char>(altered[at] ^ (1 << at % 8));
      Frames read;
      EXPECT_THAT(Open(altered, secret, read), Fails(kDataLoss, "s3://memory/o")) << at;
      EXPECT_EQ(read,
                Frames(frames.begin(), frames.begin() + std::min(read.size(), frames.size())));
    }
  }
}

TEST(FramedObject, WithAKeyNoticesChangesWhoseChecksumsAreRight) {
  const std::vector<std::string> pieces = Pieces(FramedObject({"first", "second"}, kSecret));
  const std::vector<std::string> other = Pieces(FramedObject({"first", "second"}, kSecret));
  ASSERT_OK(Open(WithChecksums(pieces), kSecret));
  const std::vector<std::string> forgeries[] = {{pieces[0], pieces[2], pieces[1], pieces[3]},
                                                {pieces[0], pieces[1], pieces[3]},
                                                {pieces[0], pieces[1], other[2], pieces[3]},
                                                {pieces[0], pieces[1], std::string(4, '\0')}};
  for (const std::vector<std::string>& forged : forgeries) {
    EXPECT_THAT(Open(WithChecksums(forged), kSecret), Fails(kDataLoss, "was altered"));
  }
}

TEST(FramedObject, TellsAWrongKeyAndANewerFormatFromDamage) {
  const std::string encrypted = FramedObject({"a"}, kSecret);
  EXPECT_THAT(Open(encrypted, kSecret + "x"), Fails(kFailedPrecondition, "another key"));
  EXPECT_THAT(Open(encrypted, ""), Fails(kFailedPrecondition, "give its key"));
  EXPECT_THAT(Open(FramedObject({"a"}, ""), kSecret), Fails(kFailedPrecondition, "not encrypted"));
  std::vector<std::string> newer = Pieces(encrypted);
  newer[0][7] = 2;
  EXPECT_THAT(Open(WithChecksums(newer), kSecret), Fails(kFailedPrecondition, "has format 2"));
}

TEST(FramedObject, ReadsWhatTheFirstVersionWrote) {
  const std::string bytes = FromHex(
      "51554f5241544501017c39b724b1aa8caf0a6ea43913dc3f3aeaae3cb7f1e4890ef1c78e66c5af08527f25109077"
      "84dfcc9ef9d6335f04a049b604c04dafcabdaef2f9fd106d07b7441e00000004b423b87d348c717bd0cf08069279"
      "03410b7ce68abfb14ea1e83c1803ea5baef9c7a35d97a71100000049ac6300f4b691502e990d66964612f1283dfe"
      "f3e860241db9");
  Frames read;
  EXPECT_OK(Open(bytes, kSecret, read));
  EXPECT_EQ(read, Frames{"kept"});
}

TEST(FramedObject, StoresNothingAfterAFrameWasRefused) {
  MemoryBucket bucket;
  FrameWriter writer(bucket, "o", "");
  EXPECT_THAT(writer.Add(std::string(kMaxFrameBytes + 1, 'x')), Fails(kOutOfRange, "too large"));
  EXPECT_THAT(writer.Finish(), Fails(kOutOfRange, "too large"));
  EXPECT_TRUE(bucket.Contents().empty());
}

TEST(CleanKey, IsTheSameHoweverItWasSaved) {
  for (const std::string& saved :
       {kSecret, kSecret + "\n", "\xEF\xBB\xBF" + kSecret + "\r\n\r\n"}) {
    EXPECT_EQ(CleanKey(saved).value(), kSecret);
  }
  EXPECT_EQ(CleanKey(kSecret + "\r\nmore\r\n").value(), kSecret + "\nmore");
  EXPECT_THAT(CleanKey(kSecret.substr(2) + "é\n"), Fails(kInvalidArgument, "has 31 characters"));
  EXPECT_THAT(CleanKey("\xFF\xFE" + kSecret), Fails(kInvalidArgument, "not UTF-8"));
}

}  // namespace
}  // namespace quorate::bucket
