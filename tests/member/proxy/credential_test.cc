#include "member/proxy/credential.h"

#include <gmock/gmock.h>

#include <deque>

#include "member/common/api/kv.pb.h"
#include "member/common/base/errors.h"

namespace quorate::proxy {
namespace {

class RecordingUpstream final : public Upstream {
 public:
  std::unique_ptr<Stream> Open(std::string_view, const Caller&, OnMessage, Done) override {
    return nullptr;
  }
  void Call(std::string_view path, const Caller&, const google::protobuf::Message&,
            Reply<std::string_view> reply) override {
    paths.emplace_back(path);
    replies.push_back(std::move(reply));
  }

  std::vector<std::string> paths;
  std::deque<Reply<std::string_view>> replies;
};

TEST(ProxyCredential, ACallIsRepeatedAfterTheLoginThoughItsPathHasNotLasted) {
  RecordingUpstream upstream;
  const SystemClock clock;
  Credential credential(upstream, clock, "root", [] { return "secret"; });
  std::string path(kRangePath);
  credential.CallAs<etcdserverpb::RangeResponse>(path, etcdserverpb::RangeRequest(),
                                                 [](const auto&) {});
  std::ranges::fill(path, '?');
  upstream.replies[0](errors::InvalidToken());
  upstream.replies[1](std::string_view());
  EXPECT_THAT(upstream.paths,
              testing::ElementsAre(kRangePath, "/etcdserverpb.Auth/Authenticate", kRangePath));
}

}  // namespace
}  // namespace quorate::proxy
