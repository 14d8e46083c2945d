#include "tests/fakes/api_server/https.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "member/common/base/check.h"
#include "member/common/base/hex.h"
#include "operator/pki/x509.h"

namespace quorate::api_server {
namespace {

using Pair = std::pair<std::string, std::string>;

Pair SplitOnce(absl::string_view text, char at) {
  return absl::StrSplit(text, absl::MaxSplits(at, 1));
}

std::string Decode(const std::string& text, char plus_means) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%') {
      decoded += FromHex(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i] == '+' ? plus_means : text[i];
    }
  }
  return decoded;
}

Request ParseHead(const std::string& head) {
  const std::vector<std::string> lines = absl::StrSplit(head, "\r\n");
  const std::vector<std::string> words = absl::StrSplit(lines[0], ' ');
  QUORATE_CHECK(words.size() == 3, "malformed request line: {}", lines[0]);
  const auto [path, query] = SplitOnce(words[1], '?');
  Request request{.method = words[0], .path = Decode(path, '+')};
  for (const absl::string_view parameter : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const auto [name, value] = SplitOnce(parameter, '=');
    request.query[name] = Decode(value, ' ');
  }
  for (size_t i = 1; i < lines.size(); ++i) {
    const auto [name, value] = SplitOnce(lines[i], ':');
    request.headers[absl::AsciiStrToLower(name)] = std::string(absl::StripAsciiWhitespace(value));
  }
  return request;
}

std::string HeadOf(const Response& response, const std::string& framing) {
  std::string head = fmt::format("HTTP/1.1 {} -\r\n", response.code);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + framing + "\r\n\r\n";
}

// Blocks SIGPIPE for this thread and those that it starts. The client under test must cope without
// such help.
void BlockBrokenPipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

std::string Request::Query(const std::string& name) const {
  return query.contains(name) ? query.at(name) : "";
}

std::string Request::Header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

std::optional<Request> Connection::Read() {
  const std::string blank_line = "\r\n\r\n";
  while (unread_.find(blank_line) == std::string::npos) {
    if (!ReadMore()) return std::nullopt;
  }
  const size_t head_size = unread_.find(blank_line);
  Request request = ParseHead(unread_.substr(0, head_size));
  unread_.erase(0, head_size + blank_line.size());
  const size_t body_size = std::stoul("0" + request.Header("content-length"));
  while (unread_.size() < body_size) {
    if (!ReadMore()) return std::nullopt;
  }
  request.body = unread_.substr(0, body_size);
  unread_.erase(0, body_size);
  return request;
}

bool Connection::Send(const Response& response) {
  if (response.end == Response::End::kComplete) {
    return Write(HeadOf(response, fmt::format("Content-Length: {}", response.body.size())) +
                 response.body);
  }
  if (response.code != 0) StartStream(response);
  if (!response.body.empty()) Stream(response.body);
  while (response.end == Response::End::kSilence && ReadMore()) unread_.clear();
  return false;
}

bool Connection::StartStream(const Response& head) {
  return Write(HeadOf(head, "Transfer-Encoding: chunked"));
}

bool Connection::Stream(const std::string& chunk) {
  return Write(fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk));
}

bool Connection::ReadMore() {
  std::array<char, 4096> buffer{};
  size_t size = 0;
  if (SSL_read_ex(tls_, buffer.data(), buffer.size(), &size) != 1) return false;
  unread_.append(buffer.data(), size);
  return true;
}

bool Connection::Write(const std::string& bytes) {
  return SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size())) > 0;
}

Listener::Listener(const pki::KeyPair& identity, Serve serve)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free),
      serve_(std::move(serve)),
      socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const pki::Identity own = pki::ReadIdentity(identity).value();
  SSL_CTX_use_certificate(context_.get(), own.certificate.get());
  SSL_CTX_use_PrivateKey(context_.get(), own.key.get());

  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  QUORATE_CHECK(bind(socket_, generic, size) == 0 && listen(socket_, SOMAXCONN) == 0 &&
                    getsockname(socket_, generic, &size) == 0,
                "cannot listen on loopback: errno={}", errno);
  port_ = ntohs(address.sin_port);
  acceptor_ = std::thread([this] { Accept(); });
}

Listener::~Listener() {
  shutdown(socket_, SHUT_RDWR);
  acceptor_.join();
  close(socket_);
}

void Listener::Accept() {
  BlockBrokenPipe();
  std::map<int, std::thread> conversations;
  for (int peer = 0; (peer = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    conversations[peer] = std::thread([this, peer] { Converse(peer); });
  }
  for (auto& [peer, thread] : conversations) {
    shutdown(peer, SHUT_RDWR);
    thread.join();
    close(peer);
  }
}

void Listener::Converse(int socket) {
  const pki::Owned<SSL, SSL_free> tls(SSL_new(context_.get()));
  SSL_set_fd(tls.get(), socket);
  SSL_set_accept_state(tls.get());
  Connection connection(tls.get());
  while (const std::optional<Request> request = connection.Read()) {
    if (!serve_(*request, connection)) break;
  }
  shutdown(socket, SHUT_RDWR);
}

}  // namespace quorate::api_server
