#include "member/common/net/tls.h"

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "tests/support/matchers.h"
#include "tests/support/test_ca.h"

namespace quorate::net {
namespace {

using enum absl::StatusCode;
using std::chrono::hours;

// Runs a TLS handshake in memory, and returns the name that the server saw.
absl::StatusOr<std::string> Handshake(TlsContext& client_context, TlsContext& server_context,
                                      const std::string& host) {
  const auto client = client_context.Connect(host);
  const auto server = server_context.Accept();
  std::string plain;
  std::string to_client;
  std::string to_server;
  while (!server->established()) {
    QUORATE_RETURN_IF_ERROR(client->Decrypt(std::exchange(to_client, ""), plain, to_server));
    QUORATE_RETURN_IF_ERROR(server->Decrypt(std::exchange(to_server, ""), plain, to_client));
  }
  return server->PeerName();
}

class TlsTest : public testing::Test {
 protected:
  static std::unique_ptr<TlsContext> Load(const TlsOptions& options) {
    return TlsContext::Load(options).value();
  }

  // Replaces a file, as if an hour had passed.
  static void Rewrite(const std::string& path, const std::string& content) {
    const auto before = std::filesystem::last_write_time(path);
    std::ofstream(path) << content;
    std::filesystem::last_write_time(path, before + hours(1));
  }

  TestCa ca_;
  TlsOptions server_options_ = ca_.Options(ca_.Issue("label.test", "server.test"));
  std::unique_ptr<TlsContext> server_ = Load(server_options_);
  std::unique_ptr<TlsContext> client_ = Load(ca_.Options(ca_.Issue("zoë")));
};

TEST_F(TlsTest, NamesTheClient) {
  EXPECT_EQ(Handshake(*client_, *server_, "server.test").value(), "zoë");
  EXPECT_OK(Handshake(*client_, *server_, "server.test."));
}

TEST_F(TlsTest, TheServerMustHaveTheNameThatWasDialled) {
  for (const char* host : {"other.test", "label.test", "127.0.0.1", ".", ".test"}) {
    EXPECT_THAT(Handshake(*client_, *server_, host), Fails(kUnauthenticated, "mismatch")) << host;
  }
}

TEST_F(TlsTest, RefusesACertificateOfAnotherCaOrNotYetValid) {
  const TestCa other;
  const auto early = ca_.Issue("root", "localhost", WallTime::clock::now() + hours(5));
  for (const pki::KeyPair& pair : {other.Issue("root"), early}) {
    EXPECT_THAT(Handshake(*Load(ca_.Options(pair)), *server_, "server.test"),
                Fails(kUnauthenticated, "verify failed"));
  }
}

TEST_F(TlsTest, ARefusalNamesTheCertificate) {
  const auto stranger = Load(ca_.Options(TestCa().Issue("stranger")));
  EXPECT_THAT(Handshake(*stranger, *server_, "server.test"),
              Fails(kUnauthenticated, "CN=stranger"));
  EXPECT_THAT(Handshake(*client_, *stranger, "localhost"), Fails(kUnauthenticated, "CN=stranger"));
}

TEST_F(TlsTest, TheSystemsCasCountOnlyWithoutACaFile) {
  const TestCa system;
  const auto server = Load(ca_.Options(system.Issue("public"), ClientCertificates::kIgnored));
  ASSERT_EQ(setenv("SSL_CERT_FILE", ca_.Save(system.certificate()).c_str(), 1), 0);
  EXPECT_OK(Handshake(*Load({.http2_client = true}), *server, "localhost"));
  EXPECT_THAT(Handshake(*client_, *server, "localhost"), Fails(kUnauthenticated, "CN=public"));
  unsetenv("SSL_CERT_FILE");
}

TEST_F(TlsTest, CarriesDataHoweverTheBytesAreCut) {
  const auto client = client_->Connect("server.test");
  const auto server = server_->Accept();
  std::string received;
  std::string to_client;
  std::string to_server;
  ASSERT_OK(client->Decrypt("", received, to_server));
  ASSERT_OK(server->Decrypt(std::exchange(to_server, ""), received, to_client));
  ASSERT_OK(client->Decrypt(to_client, received, to_server));
  const std::string sent(40000, 'x');
  ASSERT_OK(client->Encrypt(sent, to_server));
  for (size_t i = 0; i < to_server.size(); i += 97) {
    ASSERT_OK(server->Decrypt(to_server.substr(i, 97), received, to_client));
  }
  EXPECT_EQ(received, sent);
}

TEST_F(TlsTest, ServesARenewedCertificateOnceItsKeyHasFollowed) {
  const pki::KeyPair renewed = ca_.Issue("server", "renewed.test");
  Rewrite(server_options_.cert_file, renewed.certificate);
  EXPECT_OK(Handshake(*client_, *server_, "server.test"));
  Rewrite(server_options_.key_file, renewed.key);
  EXPECT_OK(Handshake(*client_, *server_, "renewed.test"));
}

TEST_F(TlsTest, FollowsALinkToAFileOfTheSameAge) {
  TlsOptions options = ca_.Options(ca_.Issue("server", "server.test"));
  const std::string link = options.ca_file + ".link";
  const std::string foreign = ca_.Save(TestCa().certificate());
  const std::string ours = std::exchange(options.ca_file, link);
  std::filesystem::last_write_time(foreign, std::filesystem::last_write_time(ours));
  std::filesystem::create_symlink(foreign, link);
  const auto server = Load(options);
  EXPECT_THAT(Handshake(*client_, *server, "server.test"), Fails(kUnauthenticated, "verify"));
  std::filesystem::remove(link);
  std::filesystem::create_symlink(ours, link);
  EXPECT_OK(Handshake(*client_, *server, "server.test"));
}

TEST_F(TlsTest, AllowsOnlyTheListedNamesWhicheverSideDials) {
  TlsOptions by_name = server_options_;
  by_name.allowed_common_names = {"other", "friend"};
  TlsOptions by_host = server_options_;
  by_host.allowed_hosts = {"other.test", "friend.test"};
  const auto known = Load(ca_.Options(ca_.Issue("friend", "friend.test")));
  const auto stranger = Load(ca_.Options(ca_.Issue("friend.test", "friend")));
  for (const TlsOptions& options : {by_name, by_host}) {
    const auto strict = Load(options);
    EXPECT_OK(Handshake(*known, *strict, "server.test"));
    EXPECT_OK(Handshake(*strict, *known, "friend.test"));
    EXPECT_THAT(Handshake(*stranger, *strict, "server.test"), Fails(kUnauthenticated, "allowed"));
    EXPECT_THAT(Handshake(*strict, *stranger, "friend"), Fails(kUnauthenticated, "allowed"));
  }
}

TEST_F(TlsTest, DialsWithACertificateOfItsOwn) {
  TlsOptions options = server_options_;
  const pki::KeyPair pair = ca_.Issue("dialler");
  options.dial_cert_file = ca_.Save(pair.certificate);
  options.dial_key_file = ca_.Save(pair.key);
  const auto both = Load(options);
  EXPECT_EQ(Handshake(*both, *both, "server.test").value(), "dialler");
}

TEST_F(TlsTest, OnlyTheSelfSignedAcceptTheSelfSigned) {
  const TlsOptions options{.self_signed_hosts = {"server.test", "::1"}};
  EXPECT_EQ(Handshake(*Load(options), *Load(options), "server.test").value(), "");
  EXPECT_THAT(Handshake(*client_, *Load(options), "server.test"),
              Fails(kUnauthenticated, "self-signed"));
  EXPECT_THAT(Handshake(*Load(options), *server_, "server.test"),
              Fails(kUnauthenticated, "self-signed"));
}

TEST(CipherList, AcceptsGoNames) {
  EXPECT_EQ(CipherList({"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_AES_128_GCM_SHA256",
                        "TLS_RSA_WITH_3DES_EDE_CBC_SHA", "TLS_RSA_WITH_AES_256_GCM_SHA384"})
                .value(),
            "ECDHE-RSA-CHACHA20-POLY1305:AES256-GCM-SHA384");
}

TEST_F(TlsTest, ReadsFilesThatWereSavedOnWindows) {
  const auto windows = [this](const std::string& pem) {
    return ca_.Save("\xEF\xBB\xBF" + absl::StrReplaceAll(pem, {{"\n", "\r\n"}}));
  };
  const pki::KeyPair pair = ca_.Issue("bill");
  const auto client =
      TlsContext::Load({windows(pair.certificate), windows(pair.key), windows(ca_.certificate())});
  ASSERT_OK(client);
  EXPECT_EQ(Handshake(**client, *server_, "server.test").value(), "bill");
}

TEST_F(TlsTest, NamesTheFileThatIsWrong) {
  const std::string& cert = server_options_.cert_file;
  const std::string& key = server_options_.key_file;
  const std::string& ca = server_options_.ca_file;
  const std::string junk = ca_.Save("junk");
  EXPECT_THAT(TlsContext::Load({junk + "x", key, ca}), Fails(kInvalidArgument, "x: No such file"));
  EXPECT_THAT(TlsContext::Load({junk, key, ca}), Fails(kInvalidArgument, junk));
  EXPECT_THAT(TlsContext::Load({cert, junk, ca}), Fails(kInvalidArgument, junk));
  EXPECT_THAT(TlsContext::Load({cert, key, junk}), Fails(kInvalidArgument, junk));
  EXPECT_THAT(TlsContext::Load({cert, ca_.Save(ca_.Issue("other").key), ca}),
              Fails(kInvalidArgument, "is not the key of"));
  const auto old = ca_.Issue("old", "localhost", WallTime::clock::now() - hours(5));
  EXPECT_THAT(TlsContext::Load(ca_.Options(old)), Fails(kInvalidArgument, "has expired"));
}

TEST_F(TlsTest, RefusesAPipeWithoutReadingIt) {
  const std::string pipe = server_options_.ca_file + ".pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  for (const auto file : {&TlsOptions::cert_file, &TlsOptions::key_file, &TlsOptions::ca_file,
                          &TlsOptions::crl_file}) {
    TlsOptions options = server_options_;
    options.*file = pipe;
    EXPECT_THAT(TlsContext::Load(options), Fails(kInvalidArgument, pipe + " is a pipe"));
  }
}

}  // namespace
}  // namespace quorate::net
