// TLS 1.2 and 1.3 as a filter between two byte streams. It touches no socket.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::net {

// One connection's state. After an error it is of no further use.
class TlsSession {
 public:
  explicit TlsSession(SSL* ssl);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Consumes all of `received`. Appends the data in it to `plain`, and what must be sent in return,
  // an alert included, to `wire`. A client calls it with no bytes to begin the handshake.
  absl::Status Decrypt(std::string_view received, std::string& plain, std::string& wire);

  // Call these two only once the session is established.
  absl::Status Encrypt(std::string_view plain, std::string& wire);
  void SendCloseNotify(std::string& wire);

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

// Takes ownership of a client's `ssl`. If `ssl` verifies the server, the server's certificate must
// cover `host`.
std::unique_ptr<TlsSession> SessionTo(SSL* ssl, const std::string& host);

}  // namespace quorate::net
