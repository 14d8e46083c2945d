#include "member/backup/bucket/endpoint.h"

#include "tests/member/backup/bucket/fixtures.h"
#include "tests/support/from_text.h"

namespace quorate::bucket {
namespace {

absl::StatusOr<Endpoint> EndpointOf(const std::string& location, const std::string& region = "") {
  return Endpoint::Of(FromText<admin::v1::Location>(location), region);
}

TEST(Endpoint, NamesTheBucketInTheHostOrInThePath) {
  const std::pair<const char*, const char*> cases[] = {
      {"bucket: 'b'", "https://b.s3.us-east-1.amazonaws.com/k"},
      {"bucket: 'b' region: 'cn-north-1'", "https://b.s3.cn-north-1.amazonaws.com.cn/k"},
      {"bucket: 'b.c' prefix: '/p/q/'", "https://s3.us-east-1.amazonaws.com/b.c/p/q/k"},
      {"bucket: 'b' endpoint: 'https://s3.test:9000/'", "https://b.s3.test:9000/k"},
      {"bucket: 'b' endpoint: 'http://[::1]:9/s3/' path_style: true", "http://[::1]:9/s3/b/k"},
      {"bucket: 'b' prefix: 'a b+?#%~é'",
       "https://b.s3.us-east-1.amazonaws.com/a%20b%2B%3F%23%25~%C3%A9/k"}};
  for (const auto& [location, url] : cases) EXPECT_EQ(EndpointOf(location).value().UrlOf("k"), url);
}

TEST(Endpoint, PrefersItsOwnRegion) {
  EXPECT_EQ(EndpointOf("bucket: 'b'", "eu-west-1")->region, "eu-west-1");
  EXPECT_EQ(EndpointOf("bucket: 'b' region: 'auto'", "eu-west-1")->region, "auto");
}

TEST(Endpoint, RefusesInvalidLocations) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "not a valid bucket name"},
      {"bucket: 's3://b'", "not a valid bucket name"},
      {"bucket: '..'", "not a valid bucket name"},
      {"bucket: 'b' region: 'x.test/'", "not a valid region"},
      {"bucket: 'b' prefix: 'a/../b'", "has a part"},
      {"bucket: 'b' prefix: 'a//b'", "has a part"},
      {"bucket: 'b' prefix: 'a\\n'", "control character"},
      {"bucket: 'b' endpoint: 's3.test:9000'", "https://HOST"},
      {"bucket: 'b' endpoint: 'ftp://s3.test'", "https://HOST"},
      {"bucket: 'b' endpoint: 'https://s3.test/?a'", "https://HOST"},
      {"bucket: 'b' endpoint: 'http://127.0.0.1:9000'", "path style"}};
  for (const auto& [location, fault] : cases) {
    EXPECT_THAT(EndpointOf(location), Fails(kInvalidArgument, fault)) << location;
  }
  EXPECT_THAT(
      EndpointOf("bucket: 'b' endpoint: 'https://me:hunter2@s3.test'").status().ToString(),
      testing::AllOf(testing::HasSubstr("user name"), testing::Not(testing::HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace quorate::bucket
