#include "member/common/net/url.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "member/common/net/url_comparison.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"

namespace quorate::net {
namespace {

using enum absl::StatusCode;

TEST(Url, AcceptsNamesAndAddresses) {
  EXPECT_EQ(*Url::Parse("https://a-1.b.svc:2380"),
            (Url{"https://a-1.b.svc:2380", true, "a-1.b.svc", 2380}));
  EXPECT_EQ(*Url::Parse("http://[::1]:1"), (Url{"http://[::1]:1", false, "::1", 1}));
  EXPECT_EQ(*Url::Parse("http://:"), (Url{"http://:", false, "", 0}));
  EXPECT_EQ(Url::Parse("http://[fe80::1%25eth0]:1").value().host, "fe80::1%eth0");
  EXPECT_EQ(Url::Parse("http://[fe80::1%eth0]:1").value().host, "fe80::1%eth0");
  EXPECT_EQ(Url::Parse("http://u:p@a:01?q#f").value().Authority(), "a:1");
}

TEST(Url, IsSpeltAsGoPrintsIt) {
  const std::pair<const char*, const char*> cases[] = {
      {"HTTP://A:01", "http://A:01"},
      {"http://a:1#", "http://a:1"},
      {"http://a:1?", "http://a:1?"},
      {"http://%41:!@é:1?q r#s t", "http://A:%21@%C3%A9:1?q r#s%20t"},
      {"UNIX:///a b/%41", "unix:///a%20b/A"},
      {"unix:///a/%41", "unix:///a/%41"},
  };
  for (const auto& [text, printed] : cases) EXPECT_EQ(Url::Parse(text).value().text, printed);
}

TEST(Url, NamesTheFileAndTheTlsHostOfASocket) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"unixs://localhost:2100112345", "localhost:2100112345", "localhost"},
      {"unixs://[::1]:1", "[::1]:1", "::1"},
      {"unixs://run/etcd.sock", "run/etcd.sock", "etcd.sock"},
      {"unixs:///run/a%20b/m1:2", "/run/a b/m1:2", "m1"},
      {"unixs:/run/a", "/run/a", "a"},
      {"unixs:a", "a", "a"},
  };
  for (const auto& [text, path, host] : cases) {
    EXPECT_EQ(Url::Parse(text).value(), (Url{text, true, host, 0, path}));
  }
}

TEST(Url, OfAnEndpointUsesTlsUnlessItsSchemeDecides) {
  for (const bool tls : {false, true}) {
    EXPECT_EQ(Url::ParseEndpoint("a:1", tls).value().tls, tls);
    EXPECT_EQ(Url::ParseEndpoint("unix:a", tls).value().tls, tls);
    EXPECT_TRUE(Url::ParseEndpoint("unixs://a", tls).value().tls);
    EXPECT_FALSE(Url::ParseEndpoint("http://a:1", tls).value().tls);
  }
}

TEST(Url, SaysWhatIsWrong) {
  using namespace std::string_view_literals;
  const std::pair<std::string_view, const char*> cases[] = {
      {"localhost:2379", "scheme"},
      {"", "scheme"},
      {"http:a:1", "no host"},
      {"http://a", "no port"},
      {"http://[::1]", "no port"},
      {"http://a:1/", "has a path"},
      {"http://a:65536", "invalid port"},
      {"http://a:b", "invalid port"},
      {"http://::1:1", "invalid host"},
      {"http://a b:1", "invalid host"},
      {"http://%41:1", "invalid host"},
      {"http://[a]:1", "invalid host"},
      {"http://a b@a:1", "invalid user"},
      {"http://a:1#%", "invalid fragment"},
      {"unix://", "names no file"},
      {"unix:///a%00b", "invalid path"},
      {"unix:///a%4", "invalid path"},
      {"http://[::1\0\r\nx]:1"sv, "control character"},
  };
  for (const auto& [text, fault] : cases) {
    EXPECT_THAT(Url::Parse(text), Fails(kInvalidArgument, fault)) << text;
  }
}

TEST(CompareUrls, ResolvesOnlyWhereItMatters) {
  const HostAddresses resolved = {{"a", {"10.0.0.1", "10.0.0.2"}}, {"gone", {}}};
  const std::tuple<const char*, const char*, Likeness> cases[] = {
      {"http://a:1", "http://10.0.0.2:1", Likeness::kSame},
      {"http://late:1", "http://LATE:1", Likeness::kSame},
      {"http://late:1", "http://10.0.0.1:1", Likeness::kUnknown},
      {"http://gone:1", "http://a:1", Likeness::kUnknown},
      {"http://late:1", "http://a:2", Likeness::kDifferent},
      {"http://late:1", "https://a:1", Likeness::kDifferent},
      {"http://localhost:1", "http://127.0.0.1:1", Likeness::kDifferent},
      {"http://[fe80::1%25a]:1", "http://[fe80::1%25b]:1", Likeness::kDifferent},
      {"unix://a:1", "unix://10.0.0.1:1", Likeness::kDifferent},
      {"junk", "http://a:1", Likeness::kDifferent},
  };
  for (const auto& [a, b, likeness] : cases)
    EXPECT_EQ(CompareUrls({a}, {b}, resolved), likeness) << a;
  EXPECT_THAT(NamesToResolve({"http://a:1", "http://localhost:1", "unix://b:1", "http://[::1]:1"}),
              testing::ElementsAre("a"));
}

// Lists are the same exactly if they name the same places, however those are spelt and ordered.
TEST(CompareUrls, AgreesWithTheSetsOfPlaces) {
  const std::vector<std::vector<std::string>> places = {
      {"http://10.0.0.1:1", "HTTP://a:01", "http://[::ffff:a00:1]:1", "http://u@b:1#f"},
      {"http://10.0.0.1:2", "http://a:2"},
      {"http://[fd00::a]:1", "http://[FD00:0::A]:1", "http://six:1"},
      {"unix:///a", "unix:/a", "unix:///%61"},
  };
  const HostAddresses resolved = {{"a", {"10.0.0.1"}}, {"b", {"10.0.0.1"}}, {"six", {"fd00::a"}}};
  std::mt19937 random(FromEnvironment("QUORATE_SEED", 1));
  const auto spell = [&](unsigned chosen) {
    std::vector<std::string> urls;
    for (size_t i = 0; i < places.size(); ++i) {
      if ((chosen >> i & 1) != 0) urls.push_back(places[i][random() % places[i].size()]);
    }
    std::ranges::shuffle(urls, random);
    return urls;
  };
  for (unsigned round = 0; round < 4 * 256; ++round) {
    const unsigned first = round % 16;
    const unsigned second = round / 16 % 16;
    const std::vector<std::string> a = spell(first);
    const std::vector<std::string> b = spell(second);
    SCOPED_TRACE(testing::PrintToString(std::pair(a, b)));
    const Likeness expected = first == second ? Likeness::kSame : Likeness::kDifferent;
    ASSERT_EQ(CompareUrls(a, b, resolved), expected);
    ASSERT_THAT(CompareUrls(a, b, {}), testing::AnyOf(expected, Likeness::kUnknown));
  }
}

}  // namespace
}  // namespace quorate::net
