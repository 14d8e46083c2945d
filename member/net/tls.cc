#include "member/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <system_error>

#include "member/base/check.h"
#include "member/base/log.h"

namespace quorate::net {
namespace {

// The oldest of OpenSSL's queued errors, which is the root cause. Empties the queue.
std::string TakeError() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

absl::Status BadFile(std::string_view path, std::string_view wanted) {
  return absl::InvalidArgumentError(
      fmt::format("cannot use {}: {}; it must be a PEM file with {}", path, TakeError(), wanted));
}

absl::Status LoadIdentity(SSL_CTX* context, const TlsOptions& options) {
  // Without this, OpenSSL would ask on the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_PrivateKey_file(context, options.key_file.c_str(), SSL_FILETYPE_PEM) != 1) {
    return BadFile(options.key_file, "an unencrypted private key");
  }
  if (SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) != 1) {
    return BadFile(options.cert_file, "a certificate");
  }
  if (SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError(
        fmt::format("{} is not the key of the certificate {}; give the pair that belongs together",
                    options.key_file, options.cert_file));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0) {
    return absl::InvalidArgumentError(
        fmt::format("the certificate {} has expired; renew it", options.cert_file));
  }
  return absl::OkStatus();
}

int SelectProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view kOurs = "\x02h2\x08http/1.1";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                           reinterpret_cast<const unsigned char*>(kOurs.data()),
                                           kOurs.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> NewContext(const TlsOptions& options) {
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  QUORATE_CHECK(context != nullptr, "cannot set up TLS: {}", TakeError());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // No session is resumed, so every connection's certificate is checked against today's files.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_alpn_select_cb(context, SelectProtocol, nullptr);

  QUORATE_RETURN_IF_ERROR(LoadIdentity(context, options));
  if (!options.ca_file.empty() && SSL_CTX_load_verify_file(context, options.ca_file.c_str()) != 1) {
    return BadFile(options.ca_file, "the certificates of the authorities to trust");
  }
  // An intermediate authority in the file is trusted without its root, as it is by etcd.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  return owned;
}

int VerifyMode(ClientCertificates certificates) {
  if (certificates == ClientCertificates::kIgnored) return SSL_VERIFY_NONE;
  if (certificates == ClientCertificates::kOptional) return SSL_VERIFY_PEER;
  return SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
}

}  // namespace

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
  // After a goodbye the socket closes too, which is noticed there.
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) return absl::OkStatus();
  return Failure();
}

absl::Status TlsSession::Encrypt(std::string_view plain, std::string& wire) {
  wire_ = &wire;
  size_t written = 0;
  if (SSL_write_ex(ssl_, plain.data(), plain.size(), &written) != 1) return Failure();
  return absl::OkStatus();
}

void TlsSession::SayGoodbye(std::string& wire) {
  wire_ = &wire;
  SSL_shutdown(ssl_);
}

std::string TlsSession::PeerName() const {
  const X509* certificate = SSL_get0_peer_certificate(ssl_);
  if (certificate == nullptr) return "";
  const X509_NAME* subject = X509_get_subject_name(certificate);
  // Of several common names the last one counts, as it does for etcd.
  int last = -1;
  for (int i = -1; (i = X509_NAME_get_index_by_NID(subject, NID_commonName, i)) >= 0;) last = i;
  if (last < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, last)));
  if (size < 0) return "";
  std::string name(reinterpret_cast<const char*>(text), size);
  OPENSSL_free(text);
  return name;
}

absl::Status TlsSession::Failure() const {
  std::string cause = TakeError();
  if (const auto verdict = SSL_get_verify_result(ssl_); verdict != X509_V_OK) {
    cause += fmt::format(": {}", X509_verify_cert_error_string(verdict));
  }
  return absl::UnauthenticatedError(fmt::format("TLS: {}", cause));
}

absl::StatusOr<std::unique_ptr<TlsContext>> TlsContext::Load(TlsOptions options) {
  std::unique_ptr<TlsContext> context(new TlsContext(std::move(options)));
  QUORATE_RETURN_IF_ERROR(context->ReloadIfChanged());
  return context;
}

absl::Status TlsContext::ReloadIfChanged() {
  Stamps stamps;
  for (const std::string* path : {&options_.cert_file, &options_.key_file, &options_.ca_file}) {
    std::error_code missing;
    stamps.push_back(std::filesystem::last_write_time(*path, missing));
  }
  if (stamps == stamps_) return absl::OkStatus();
  stamps_ = std::move(stamps);
  QUORATE_ASSIGN_OR_RETURN(context_, NewContext(options_));
  return absl::OkStatus();
}

SSL* TlsContext::NewSsl() {
  if (const absl::Status status = ReloadIfChanged(); !status.ok()) {
    LogWarning("changed TLS files are unusable, keeping the old ones cause={}", Message(status));
  }
  SSL* ssl = SSL_new(context_.get());
  QUORATE_CHECK(ssl != nullptr, "cannot start a TLS session: {}", TakeError());
  return ssl;
}

std::unique_ptr<TlsSession> TlsContext::Accept() {
  SSL* ssl = NewSsl();
  SSL_set_accept_state(ssl);
  SSL_set_verify(ssl, VerifyMode(options_.client_certificates), nullptr);
  return std::make_unique<TlsSession>(ssl);
}

std::unique_ptr<TlsSession> TlsContext::Connect(const std::string& host) {
  SSL* ssl = NewSsl();
  SSL_set_connect_state(ssl);
  SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  SSL_set_hostflags(ssl,
                    X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // A fully qualified name may end in a dot, which certificates leave out.
  const std::string name = host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0));
  // To OpenSSL, an empty name means any, and a leading dot any under that domain.
  const int set = SSL_set1_host(ssl, name.empty() || name[0] == '.' ? "invalid" : name.c_str());
  QUORATE_CHECK(set == 1, "cannot expect the name {}: {}", host, TakeError());
  return std::make_unique<TlsSession>(ssl);
}

}  // namespace quorate::net
