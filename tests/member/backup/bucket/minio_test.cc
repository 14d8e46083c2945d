// Against a real S3 server, which checks the signatures too.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "member/common/net/socket.h"
#include "tests/member/backup/bucket/fixtures.h"
#include "tests/support/eventually.h"
#include "tests/support/temp_dir.h"

namespace quorate::bucket {
namespace {

using testing::ElementsAre;

class MinioProcess {
 public:
  MinioProcess() {
    std::filesystem::create_directories(folder_.path() + "/data/backups");
    // The kernel hands out higher ports, so nothing takes this one before MinIO does.
    do {
      port_ = 26000 + SystemRandom().Next() % 6000;
    } while (!net::Socket::Bind({.host = "127.0.0.1", .port = port_}).ok());
    const std::string command = fmt::format(
        "HOME=$PWD MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=a+b/c:secret MINIO_DOMAIN=localhost "
        "MINIO_BROWSER=off MINIO_UPDATE=off exec minio server --quiet --address=127.0.0.1:{} data",
        port_);
    pid_ = fork();
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (chdir(folder_.path().c_str()) == 0) execlp("sh", "sh", "-c", command.c_str(), nullptr);
    _exit(1);
  }
  ~MinioProcess() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  uint16_t port() const { return port_; }
  bool ended() const {
    siginfo_t info{};
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
  }

 private:
  TempDir folder_;
  uint16_t port_ = 0;
  pid_t pid_ = 0;
};

class Minio : public testing::Test {
 protected:
  static void SetUpTestSuite() { server_ = std::make_unique<MinioProcess>(); }
  static void TearDownTestSuite() { server_.reset(); }

  void SetUp() override {
    ClearVariables();
    location_.set_endpoint(fmt::format("http://127.0.0.1:{}", server_->port()));
    location_.set_bucket("backups");
    location_.set_prefix(testing::UnitTest::GetInstance()->current_test_info()->name());
    location_.set_path_style(true);
    location_.set_access_key_id("tester");
    location_.set_secret_access_key("a+b/c:secret");
    ASSERT_TRUE(Eventually([&] { return server_->ended() || Open(kBrief)->Folders().ok(); }));
    ASSERT_FALSE(server_->ended()) << "run `tools/install test`, then `source tools/env`";
  }

  std::unique_ptr<Bucket> Open(Duration timeout = std::chrono::minutes(1)) const {
    return bucket::Open({.location = location_, .timeout = timeout}).value();
  }

  static constexpr std::chrono::seconds kBrief{1};
  static inline std::unique_ptr<MinioProcess> server_;
  admin::v1::Location location_;
};

TEST_F(Minio, KeepsObjectsOfEverySize) {
  const auto bucket = Open();
  machines::SeededRandom dice(1);
  for (const size_t size : {0, 1, 8 << 20, (8 << 20) + 1, 17 << 20}) {
    const std::string key = std::to_string(size), bytes = Noise(dice, size);
    const auto upload = bucket->Put(key);
    for (size_t at = 0, step = 0; at < size; at += step) {
      step = dice.Below(3 << 20);
      ASSERT_OK(upload->Write(std::string_view(bytes).substr(at, step)));
    }
    EXPECT_THAT(Load(*bucket, key), Fails(kNotFound, bucket->Describe(key)));
    ASSERT_OK(upload->Finish());
    EXPECT_TRUE(Load(*bucket, key).value() == bytes) << size;
    EXPECT_EQ(ListAll(*bucket, key, "").value().at(0).size, size);
  }
}

TEST_F(Minio, ListsAndDeletesMoreThanOnePage) {
  const auto bucket = Open();
  std::vector<std::string> keys;
  for (int i = 0; i < 1005; ++i) keys.push_back(fmt::format("many/{:04}", i));
  std::vector<std::jthread> writers;
  for (size_t first = 0; first < 8; ++first) {
    writers.emplace_back([&, first] {
      for (size_t i = first; i < keys.size(); i += 8) EXPECT_OK(Store(*bucket, keys[i], "x"));
    });
  }
  writers.clear();
  ASSERT_OK(Store(*bucket, "other/a", "x"));
  EXPECT_EQ(KeysOf(ListAll(*bucket, "many/", "")), keys);
  EXPECT_EQ(KeysOf(ListAll(*bucket, "many/", keys[1])), std::vector(keys.begin() + 2, keys.end()));
  EXPECT_THAT(KeysOf(ListAll(*bucket, "other/", keys[1])), ElementsAre("other/a"));
  EXPECT_THAT(KeysOf(ListAll(*bucket, "many/", "other/a")), ElementsAre());
  EXPECT_THAT(bucket->Folders().value(), ElementsAre("many", "other"));
  keys.emplace_back("never there");
  ASSERT_OK(bucket->Delete(keys));
  EXPECT_THAT(KeysOf(ListAll(*bucket, "", "")), ElementsAre("other/a"));
}

TEST_F(Minio, TakesOddPrefixesAsTextInBothStyles) {
  location_.set_endpoint(fmt::format("http://localhost:{}", server_->port()));
  for (const char* prefix : {"a b+c", "a%20b+c", "?x=1&y#z", "<k>&amp;'\"", "é/雪", "*~;:@$,!()"}) {
    for (const bool path_style : {true, false}) {
      SCOPED_TRACE(fmt::format("{} {}", prefix, path_style));
      location_.set_prefix(prefix);
      location_.set_path_style(path_style);
      const auto bucket = Open();
      ASSERT_OK(Store(*bucket, "f/1", "one"));
      ASSERT_OK(Store(*bucket, "f/2 +", "two"));
      EXPECT_EQ(Load(*bucket, "f/2 +").value(), "two");
      EXPECT_THAT(KeysOf(ListAll(*bucket, "f/", "f/1")), ElementsAre("f/2 +"));
      EXPECT_THAT(bucket->Folders().value(), ElementsAre("f"));
      ASSERT_OK(bucket->Delete({"f/1", "f/2 +"}));
      EXPECT_THAT(KeysOf(ListAll(*bucket, "", "")), ElementsAre());
    }
  }
}

TEST_F(Minio, KeepsAPrefixApartFromALongerOne) {
  location_.set_prefix("demo-2");
  ASSERT_OK(Store(*Open(), "f/1", "x"));
  location_.set_prefix("demo");
  EXPECT_THAT(KeysOf(ListAll(*Open(), "", "")), ElementsAre());
  EXPECT_THAT(Open()->Folders().value(), ElementsAre());
}

TEST_F(Minio, ExplainsPermanentErrors) {
  location_.set_bucket("absent");
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "create the bucket"));
  EXPECT_THAT(Open()->Folders(), Fails(kFailedPrecondition, "NoSuchBucket"));
  location_.set_bucket("backups");
  location_.set_secret_access_key("wrong");
  EXPECT_THAT(Store(*Open(), "k", "x"), Fails(kUnauthenticated, "SignatureDoesNotMatch"));
  location_.set_access_key_id("nobody");
  EXPECT_THAT(Store(*Open(), "k", std::string(4 << 20, 'x')),
              Fails(kUnauthenticated, "check the credentials"));
}

}  // namespace
}  // namespace quorate::bucket
