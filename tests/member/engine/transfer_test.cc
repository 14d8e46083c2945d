// Copying one RocksDB engine to another as its files.
#include <gtest/gtest.h>

#include <filesystem>

#include "member/common/base/disk.h"
#include "member/common/base/hash.h"
#include "member/engine/cached_engine.h"
#include "member/engine/rocks_engine.h"
#include "tests/member/engine/open_folder.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

class FileTransfer : public testing::Test {
 protected:
  static constexpr uint64_t kPieceBytes = 3000;

  void SetUp() override {
    for (uint64_t i = 0; noise_.size() < 50'000; ++i) noise_ += Sha256(std::to_string(i));
    for (const char* key : {"a", "b"}) {
      ASSERT_OK(sender_->Write({{key, noise_}}));
      ASSERT_OK(sender_->Flush());
    }
    ASSERT_OK(receiver_->Write({{"a", "old"}, {"z", "old"}}));
    ASSERT_OK(receiver_->Flush());
  }

  static std::vector<FilePiece> ReadAll(PinnedFiles& files) {
    std::vector<FilePiece> all;
    while (!files.AtEnd()) {
      const std::vector<FilePiece> pieces = files.Read(kPieceBytes).value();
      all.insert(all.end(), pieces.begin(), pieces.end());
    }
    return all;
  }

  absl::StatusOr<std::unique_ptr<Replacement>> Receive(const std::vector<FilePiece>& pieces) {
    QUORATE_ASSIGN_OR_RETURN(auto replacement, receiver_->ReplaceWithFiles());
    for (const auto& [name, bytes] : pieces) QUORATE_RETURN_IF_ERROR(replacement->Add(name, bytes));
    QUORATE_RETURN_IF_ERROR(replacement->Finish());
    return replacement;
  }

  static std::string ValueOf(const Reader& reader, std::string_view key) {
    std::string value;
    return reader.Get(key, value).ok() ? value : "none";
  }

  std::string AfterCrash(std::string_view key) const {
    const TempDir copy;
    CopyWhatStays(to_.path(), copy.path());
    return ValueOf(*OpenRocksEngine(copy.path(), false).value(), key);
  }

  void ExpectReceiverUnharmed() const {
    EXPECT_EQ(ValueOf(*receiver_, "a"), "old");
    EXPECT_EQ(receiver_->TransientBytes(), 0);
    EXPECT_TRUE(std::filesystem::is_empty(to_.path() + "/incoming"));
  }

  TempDir from_;
  TempDir to_;
  std::string noise_;
  const std::unique_ptr<Engine> sender_ = OpenRocksEngine(from_.path(), true).value();
  const std::unique_ptr<Engine> receiver_ =
      WithCache(OpenRocksEngine(to_.path(), true).value(), 1 << 20);
};

TEST_F(FileTransfer, GivesTheContentAtThePinAndACrashLeavesTheOldOrTheNew) {
  const auto files = sender_->PinFiles().value();
  ASSERT_OK(sender_->Write({{"a", "later"}, {"b", std::nullopt}}));
  ASSERT_OK(sender_->Reclaim());
  std::string pinned;
  ASSERT_OK(files->Get("a", pinned));
  EXPECT_EQ(pinned, noise_);

  const auto replacement = Receive(ReadAll(*files)).value();
  EXPECT_EQ(receiver_->TransientBytes(), files->TotalBytes());
  EXPECT_EQ(ValueOf(*receiver_, "a"), "old");
  EXPECT_EQ(AfterCrash("a"), "old");
  ASSERT_OK(replacement->Install());
  EXPECT_EQ(ValueOf(*receiver_, "a"), noise_);
  EXPECT_EQ(ValueOf(*receiver_, "z"), "none");
  EXPECT_EQ(AfterCrash("b"), noise_);
}

TEST_F(FileTransfer, PinnedFilesAreTransientOnceTheEngineHasDeletedThem) {
  auto files = sender_->PinFiles().value();
  EXPECT_LT(files->Release(0), noise_.size());
  for (const auto& file : std::filesystem::directory_iterator(from_.path())) {
    if (file.path().extension() == ".sst") std::filesystem::remove(file.path());
  }
  EXPECT_GT(files->Release(0), 2 * noise_.size());
  EXPECT_EQ(sender_->TransientBytes(), files->TotalBytes());
  ReadAll(*files);
  EXPECT_LT(files->Release(files->TotalBytes()), 2 * noise_.size());
  files.reset();
  EXPECT_EQ(sender_->TransientBytes(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(from_.path() + "/incoming"));
  EXPECT_THAT(sender_->PinFiles(), Fails(absl::StatusCode::kDataLoss, ".sst"));
}

TEST_F(FileTransfer, BothSidesFindDamageInTheSendersTable) {
  const auto files = sender_->PinFiles().value();
  for (const auto& file : std::filesystem::directory_iterator(from_.path())) {
    if (file.path().extension() != ".sst") continue;
    ASSERT_OK(SystemDisk().Open(file.path()).value()->Write(1000, "damage"));
  }
  EXPECT_THAT(Receive(ReadAll(*files)), Fails(absl::StatusCode::kDataLoss, "checksum"));
  EXPECT_THAT(files->Verify(), Fails(absl::StatusCode::kDataLoss, "checksum"));
  ExpectReceiverUnharmed();
}

TEST_F(FileTransfer, AMissingOrShortTableIsRefused) {
  const auto files = sender_->PinFiles().value();
  std::vector<FilePiece> pieces = ReadAll(*files);
  const std::string last = pieces.back().name;
  pieces.pop_back();
  EXPECT_FALSE(Receive(pieces).ok());
  std::erase_if(pieces, [&](const FilePiece& piece) { return piece.name == last; });
  EXPECT_THAT(Receive(pieces), Fails(absl::StatusCode::kDataLoss, "No such file"));
  EXPECT_THAT(Receive({}), Fails(absl::StatusCode::kDataLoss, "no files"));
  EXPECT_OK(files->Verify());
  ExpectReceiverUnharmed();
}

TEST_F(FileTransfer, OnlyOneManifestAndThenNewTablesAreAccepted) {
  const auto unexpected = Fails(absl::StatusCode::kInvalidArgument, "unexpected file");
  const std::vector<FilePiece> sound = ReadAll(*sender_->PinFiles().value());
  for (const std::string& name :
       {std::string(), std::string("../1.sst"), std::string("/1.sst"), std::string(".sst"),
        std::string("1\0.sst", 6), std::string("CURRENT"), std::string("1.log"),
        std::string("MANIFEST-99"), std::string(300, '1') + ".sst", sound[1].name}) {
    std::vector<FilePiece> pieces = sound;
    pieces.push_back({name, "bytes"});
    EXPECT_THAT(Receive(pieces), unexpected) << name;
  }
  EXPECT_THAT(Receive({{"1.sst", "bytes"}}), unexpected);
  EXPECT_THAT(Receive({{"MANIFEST-1/..", "bytes"}}), unexpected);
  ExpectReceiverUnharmed();
}

}  // namespace
}  // namespace quorate::engine
