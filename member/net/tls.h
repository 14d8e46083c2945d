// TLS 1.2 and 1.3 as a filter between two byte streams. It touches no socket.
#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/base/status.h"

namespace quorate::net {

enum class ClientCertificates {
  kIgnored,
  // Not demanded, but verified if one is given.
  kOptional,
  kRequired,
};

struct TlsOptions {
  // PEM files. The certificate may be followed by its chain.
  std::string cert_file;
  std::string key_file;
  // The only authorities that are trusted; the system's are not.
  std::string ca_file;
  ClientCertificates client_certificates = ClientCertificates::kIgnored;
};

// One connection's state. After an error it is of no further use.
class TlsSession {
 public:
  explicit TlsSession(SSL* ssl);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Takes all of `received`. Appends the data in it to `plain`, and what must be sent in return,
  // an alert included, to `wire`. A client calls it with no bytes to begin the handshake.
  absl::Status Decrypt(std::string_view received, std::string& plain, std::string& wire);

  // Both only once the session is established.
  absl::Status Encrypt(std::string_view plain, std::string& wire);
  void SayGoodbye(std::string& wire);

  bool established() const { return established_; }
  // The common name in the other side's verified certificate. Empty if there is none.
  std::string PeerName() const;

 private:
  static BIO* NewBio(TlsSession* session);
  absl::Status Failure() const;

  SSL* ssl_;
  bool established_ = false;
  // What OpenSSL reads and writes during a call.
  std::string_view received_;
  std::string* wire_ = nullptr;
};

// A certificate, its key and the authorities to trust. When the files change, new sessions use the
// new content, or the old while the new is unusable.
class TlsContext {
 public:
  // Fails, naming the file, if one is unreadable, the key is another's or the certificate expired.
  static absl::StatusOr<std::unique_ptr<TlsContext>> Load(TlsOptions options);

  // Offers HTTP/2 and HTTP/1.1 to a client that asks.
  std::unique_ptr<TlsSession> Accept();
  // The server's certificate must cover `host`, a name or an IP address.
  std::unique_ptr<TlsSession> Connect(const std::string& host);

 private:
  using Stamps = std::vector<std::filesystem::file_time_type>;

  explicit TlsContext(TlsOptions options) : options_(std::move(options)) {}
  absl::Status ReloadIfChanged();
  SSL* NewSsl();

  TlsOptions options_;
  Stamps stamps_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace quorate::net
