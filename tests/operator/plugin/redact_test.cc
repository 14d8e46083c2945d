#include "operator/plugin/redact.h"

#include <random>

#include "tests/support/matchers.h"

namespace quorate::plugin {
namespace {

TEST(Redact, KeepsWhatIsOursAndDropsWhatOthersAdded) {
  const Json pod = Json::parse(R"({
    "metadata": {"annotations": {"quorate.io/settings": "1f", "vault": "s"}, "managedFields": []},
    "spec": {
      "initContainers": [{"name": "fetch", "image": "f", "command": ["s"]}],
      "containers": [{"name": "quorate", "args": ["--name=a"], "env": [{"name": "A", "value": "s"}]}],
      "volumes": [{"csi": {"volumeAttributes": {"token": "s"}}}]},
    "status": {"initContainerStatuses": [{"name": "fetch", "state": {"terminated": {"message": "s"}}}]}
  })");
  EXPECT_EQ(Redacted(pod), Json::parse(R"({
    "metadata": {"annotations": {"quorate.io/settings": "1f", "vault": "REDACTED"}},
    "spec": {
      "initContainers": [{"name": "fetch", "image": "f"}],
      "containers": [{"name": "quorate", "args": ["--name=a"], "env": [{"name": "A", "value": "REDACTED"}]}],
      "volumes": [{"csi": {"volumeAttributes": "REDACTED"}}]},
    "status": {"initContainerStatuses": [{"name": "fetch"}]}
  })"));
}

TEST(Redact, RemovesKeysAndUsersFromLogsAndEvents) {
  EXPECT_EQ(RedactRequests("login user=a\n"
                           "slow request client=::1 user=\"a\" key=\"k\"\n"
                           R"({"msg":"slow request","client":"::1","user":"a user=b","key":"k"})"),
            "login user=a\n"
            "slow request client=::1 REDACTED\n"
            R"({"msg":"slow request","client":"::1" REDACTED)"
            "\n");
  EXPECT_EQ(RedactRequests("a\n"
                           R"({"audit":1,"user":"a","key":"k"})"
                           "\nb\n"),
            "a\nb\n");
  const Json event = {{"involvedObject", {}}, {"reason", "NoSpace"}, {"message", "/secret/"}};
  EXPECT_EQ(Redacted(event)["message"], "REDACTED");
}

TEST(Redact, RemovesAnyCredentialsFromAUrl) {
  constexpr std::string_view kLetters = "ab9:/@%+=?#";
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::string login(random() % 12 + 1, ' ');
    for (char& letter : login) letter = kLetters[random() % kLetters.size()];
    ASSERT_EQ(
        RedactUrlCredentials(fmt::format("s3://b/k \"https://{0}@a\" http://{0}@b x@y", login)),
        "s3://b/k \"https://REDACTED@a\" http://REDACTED@b x@y")
        << "seed " << seed;
  }
}

TEST(Redact, LeavesOtherClustersOutOfTheOperatorsLog) {
  EXPECT_EQ(LinesAbout("starting\nstep cluster=a/demo x\nstep cluster=a/demo2 x\n"
                       "step cluster=b/demo x\ngone cluster=a/demo",
                       {"a", "demo"}),
            "starting\nstep cluster=a/demo x\ngone cluster=a/demo\n");
}

}  // namespace
}  // namespace quorate::plugin
