#include "member/common/net/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

#include "member/common/net/certificates.h"
#include "member/common/net/tls_verification.h"

namespace quorate::net {

TlsSession::TlsSession(SSL* ssl) : ssl_(ssl) {
  BIO* bio = NewBio(this);
  SSL_set_bio(ssl_, bio, bio);
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

BIO* TlsSession::NewBio(TlsSession* session) {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "session");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* out, size_t room, size_t* read) {
      std::string_view& received = static_cast<TlsSession*>(BIO_get_data(bio))->received_;
      *read = received.copy(out, room);
      received.remove_prefix(*read);
      BIO_clear_retry_flags(bio);
      if (*read == 0) BIO_set_retry_read(bio);
      return *read == 0 ? 0 : 1;
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* bytes, size_t size, size_t* written) {
      static_cast<TlsSession*>(BIO_get_data(bio))->wire_->append(bytes, size);
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(
        method, [](BIO*, int command, auto, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return method;
  }();
  BIO* bio = BIO_new(kMethod);
  BIO_set_data(bio, session);
  BIO_set_init(bio, 1);
  return bio;
}

absl::Status TlsSession::Decrypt(std::string_view received, std::string& plain, std::string& wire) {
  received_ = received;
  wire_ = &wire;
  ERR_clear_error();
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  size_t size = 0;
  while (SSL_read_ex(ssl_, record.data(), record.size(), &size) == 1) {
    plain.append(record.data(), size);
    if (received_.empty() && established_) return absl::OkStatus();
  }
  established_ = established_ || SSL_is_init_finished(ssl_) == 1;
  const int error = SSL_get_error(ssl_, 0);
  // After a close_notify the socket closes too, and the connection notices that.
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) return absl::OkStatus();
  return Failure();
}

absl::Status TlsSession::Encrypt(std::string_view plain, std::string& wire) {
  wire_ = &wire;
  size_t written = 0;
  if (SSL_write_ex(ssl_, plain.data(), plain.size(), &written) != 1) return Failure();
  return absl::OkStatus();
}

void TlsSession::SendCloseNotify(std::string& wire) {
  wire_ = &wire;
  SSL_shutdown(ssl_);
}

std::string TlsSession::PeerName() const {
  const X509* certificate = SSL_get0_peer_certificate(ssl_);
  const bool verified = certificate != nullptr && SSL_get_verify_result(ssl_) == X509_V_OK;
  return verified ? CommonName(certificate) : "";
}

absl::Status TlsSession::Failure() const {
  std::string cause = TakeOpenSslError();
  if (const std::string refusal = RefusalOf(ssl_); !refusal.empty()) cause += ": " + refusal;
  return absl::UnauthenticatedError(fmt::format("TLS: {}", cause));
}

std::unique_ptr<TlsSession> SessionTo(SSL* ssl, const std::string& host) {
  ExpectHost(ssl, host);
  return std::make_unique<TlsSession>(ssl);
}

}  // namespace quorate::net
