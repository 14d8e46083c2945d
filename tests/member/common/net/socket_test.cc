#include "member/common/net/socket.h"

#include <gmock/gmock.h>
#include <poll.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <random>

#include "member/common/net/byte_queue.h"
#include "member/common/net/url.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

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

TEST(Socket, TakesNoFileThatIsInUseOrIsNoSocket) {
  const TempDir folder;
  const auto bind = [&](const std::string& name) {
    return Socket::Bind(Url::Parse("unix://" + folder.path() + "/" + name).value());
  };
  const Socket socket = bind("a").value();
  EXPECT_THAT(bind("a"), Fails(kUnavailable, "in use"));
  ASSERT_OK(socket.Listen());
  EXPECT_THAT(bind("a"), Fails(kUnavailable, "in use"));
  EXPECT_OK(Socket::Dial(socket.local_address()));

  std::ofstream(folder.path() + "/file") << "data";
  std::filesystem::create_directory(folder.path() + "/folder");
  std::filesystem::create_symlink("a", folder.path() + "/link");
  for (const char* name : {"file", "folder", "link"}) {
    EXPECT_THAT(bind(name), Fails(kUnavailable, "not a socket"));
  }
  EXPECT_THAT(bind("no/a"), Fails(kUnavailable, "No such file"));
  EXPECT_THAT(bind(std::string(108, 'a')), Fails(kInvalidArgument, "over 107 bytes"));
}

TEST(Socket, RemovesOnlyItsOwnFile) {
  const TempDir folder;
  const Url url = Url::Parse("unix://" + folder.path() + "/a").value();
  std::optional<Socket> first = Socket::Bind(url).value();
  EXPECT_OK(first->Duplicate());
  ASSERT_TRUE(std::filesystem::remove(url.socket_path));
  std::optional<Socket> second = Socket::Bind(url).value();
  first.reset();
  EXPECT_TRUE(std::filesystem::exists(url.socket_path));
  second.reset();
  EXPECT_FALSE(std::filesystem::exists(url.socket_path));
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
