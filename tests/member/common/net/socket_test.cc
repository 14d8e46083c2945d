#include "member/common/net/socket.h"

#include <gmock/gmock.h>
#include <poll.h>

#include <random>

#include "member/common/net/byte_queue.h"
#include "member/common/net/url.h"
#include "tests/support/matchers.h"

namespace quorate::net {
namespace {

using enum absl::StatusCode;

bool CanConnect(const std::string& ip, uint16_t port) {
  const absl::StatusOr<Socket> socket = Socket::Dial(*Address::Parse(ip, port));
  if (!socket.ok()) return false;
  pollfd wanted{.fd = socket->descriptor(), .events = POLLOUT};
  poll(&wanted, 1, -1);
  return wanted.revents == POLLOUT;
}

TEST(Url, AcceptsNamesAndAddresses) {
  EXPECT_EQ(*Url::Parse("https://a-1.b.svc:2380"),
            (Url{"https://a-1.b.svc:2380", true, "a-1.b.svc", 2380}));
  EXPECT_EQ(*Url::Parse("http://[::1]:1"), (Url{"http://[::1]:1", false, "::1", 1}));
}

TEST(Url, SaysWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"localhost:2379", "scheme"},      {"unix://a:1", "scheme"},
      {"http://a", "no port"},           {"http://[::1]", "no port"},
      {"http://a:1/", "path"},           {"http://a:65536", "invalid port"},
      {"http://a:", "invalid port"},     {"http://a:1?x", "invalid port"},
      {"http://:1", "invalid host"},     {"http://::1:1", "invalid host"},
      {"http://me@a:1", "invalid host"}, {"http://[a]:1", "invalid host"},
  };
  for (const auto& [text, fault] : cases) {
    EXPECT_THAT(Url::Parse(text), Fails(kInvalidArgument, fault)) << text;
  }
}

TEST(Url, HidesNothingBehindAZeroByte) {
  using namespace std::string_view_literals;
  EXPECT_THAT(Url::Parse("http://[::1\0\r\nx]:1"sv), Fails(kInvalidArgument, "invalid host"));
}

TEST(Socket, AReservedPortRefusesClientsAndOtherServers) {
  const Socket socket = *Socket::Bind(*Url::Parse("http://localhost:0"));
  const uint16_t port = socket.local_address().port();
  EXPECT_FALSE(CanConnect("127.0.0.1", port));
  EXPECT_THAT(Socket::Bind({.host = "127.0.0.1", .port = port}), Fails(kUnavailable, "in use"));
  ASSERT_OK(socket.Listen());
  EXPECT_TRUE(CanConnect("127.0.0.1", port));
}

TEST(Socket, TheWildcardTakesEveryFamilyThatTheMachineHas) {
  const Socket socket = *Socket::Bind(*Url::Parse("http://0.0.0.0:0"));
  ASSERT_OK(socket.Listen());
  const uint16_t port = socket.local_address().port();
  EXPECT_TRUE(CanConnect("127.0.0.1", port));
  EXPECT_EQ(CanConnect("::1", port), Socket::Bind({.host = "::1"}).ok());
}

TEST(Socket, BindsNoName) {
  EXPECT_THAT(Socket::Bind(*Url::Parse("http://member.test:0")),
              Fails(kInvalidArgument, "must be an IP address"));
}

TEST(ByteQueue, AgreesWithAString) {
  std::mt19937 random(1);
  ByteQueue queue;
  std::string model;
  for (int step = 0; step < 5000; ++step) {
    const std::string bytes(random() % 40, static_cast<char>('a' + step % 26));
    if (random() % 2 == 0) {
      queue.Push(bytes);
    } else {
      queue.back() += bytes;
    }
    model += bytes;
    const size_t count = random() % (model.size() + 1);
    queue.Pop(count);
    model.erase(0, count);
    ASSERT_EQ(queue.view(), model) << "step " << step;
  }
}

}  // namespace
}  // namespace quorate::net
