#include "member/common/net/tls.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <filesystem>

#include "member/common/base/check.h"
#include "member/common/base/disk.h"
#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/common/base/quote.h"
#include "member/common/net/certificate_dates.h"
#include "member/common/net/tls_verification.h"

namespace quorate::net {
namespace {

int SelectProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view kOurs = "\x02h2\x08http/1.1";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                           reinterpret_cast<const unsigned char*>(kOurs.data()),
                                           kOurs.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

int ProtocolVersion(TlsVersion version) {
  return version == TlsVersion::k12 ? TLS1_2_VERSION : TLS1_3_VERSION;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> NewContext(const TlsOptions& options,
                                                    const std::string& cert_file,
                                                    const std::string& key_file) {
  for (const std::string& path : {cert_file, key_file, options.ca_file}) {
    QUORATE_RETURN_IF_ERROR(CheckPemFile(path));
  }
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  QUORATE_CHECK(context != nullptr, "cannot set up TLS: {}", TakeOpenSslError());
  SSL_CTX_set_min_proto_version(context, ProtocolVersion(options.min_version));
  SSL_CTX_set_max_proto_version(context, ProtocolVersion(options.max_version));
  if (SSL_CTX_set_cipher_list(context, options.ciphers.c_str()) != 1) {
    return absl::InvalidArgumentError(
        fmt::format("cannot use the cipher suites {}: {}", options.ciphers, TakeOpenSslError()));
  }
  // No session is resumed, so every connection's certificate is checked against the current files.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_alpn_select_cb(context, SelectProtocol, nullptr);
  UseChainVerification(context, options.ca_file.empty() ? TrustedCas::kSystem : TrustedCas::kOwn);

  if (!cert_file.empty()) {
    QUORATE_RETURN_IF_ERROR(UseKeyPair(context, cert_file, key_file));
  } else if (!options.http2_client) {
    QUORATE_RETURN_IF_ERROR(
        UseSelfSigned(context, options.self_signed_hosts, options.self_signed_years));
  }
  if (options.http2_client) {
    constexpr unsigned char kHttp2[] = {2, 'h', '2'};
    SSL_CTX_set_alpn_protos(context, kHttp2, sizeof kHttp2);
  }
  if (!options.ca_file.empty() && SSL_CTX_load_verify_file(context, options.ca_file.c_str()) != 1) {
    return BadPemFile(options.ca_file, "the certificates of the CAs to trust");
  }
  return owned;
}

// A file that cannot be read is left out: loading it gives the better message.
std::map<std::string, std::string> DigestFiles(const TlsOptions& options) {
  std::map<std::string, std::string> digests;
  for (const std::string& path : {options.cert_file, options.dial_cert_file, options.ca_file}) {
    const absl::StatusOr<std::string> content = SystemDisk().Read(path);
    if (content.ok()) digests[path] = absl::BytesToHexString(Sha256(*content));
  }
  return digests;
}

int VerifyMode(ClientCertificates certificates) {
  if (certificates == ClientCertificates::kIgnored) return SSL_VERIFY_NONE;
  if (certificates == ClientCertificates::kOptional) return SSL_VERIFY_PEER;
  return SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
}

}  // namespace

absl::StatusOr<std::string> CipherList(const std::vector<std::string>& names) {
  std::vector<std::string> ciphers;
  for (std::string name : names) {
    if (absl::StrContains(name, "_RC4_") || absl::StrContains(name, "_3DES_")) continue;
    if (name.ends_with("_POLY1305")) name += "_SHA256";
    std::string cipher = OPENSSL_cipher_name(name.c_str());
    if (cipher == "(NONE)" || absl::StrContains(name, "NULL") || absl::StrContains(name, "anon")) {
      return absl::InvalidArgumentError(
          fmt::format("{} is not a supported cipher suite; write names like "
                      "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
                      Quoted(name)));
    }
    if (absl::StrContains(name, "_WITH_")) ciphers.push_back(std::move(cipher));
  }
  return absl::StrJoin(ciphers, ":");
}

absl::StatusOr<std::unique_ptr<TlsContext>> TlsContext::Load(TlsOptions options) {
  for (const std::string& path : {options.cert_file, options.key_file, options.dial_cert_file,
                                  options.dial_key_file, options.ca_file, options.crl_file}) {
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) {
      return absl::InvalidArgumentError(
          fmt::format("{} is a pipe, and TLS files are read more than once; give a file", path));
    }
  }
  std::unique_ptr<TlsContext> context(new TlsContext(std::move(options)));
  QUORATE_RETURN_IF_ERROR(context->Refresh());
  return context;
}

TlsContext::TlsContext(TlsOptions options)
    : options_(std::move(options)),
      context_files_({options_.cert_file, options_.key_file, options_.dial_cert_file,
                      options_.dial_key_file, options_.ca_file}),
      revocation_file_({options_.crl_file}) {}

absl::Status TlsContext::LoadContexts() {
  // Hash the files before loading them, so that a file that changes meanwhile is never reported as
  // loaded when it is not.
  std::map<std::string, std::string> digests = DigestFiles(options_);
  QUORATE_ASSIGN_OR_RETURN(auto accepting,
                           NewContext(options_, options_.cert_file, options_.key_file));
  std::shared_ptr<SSL_CTX> dialling = accepting;
  if (!options_.dial_cert_file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(dialling,
                             NewContext(options_, options_.dial_cert_file, options_.dial_key_file));
  }
  if (accepting_) {
    QUORATE_RETURN_IF_ERROR(CheckIsInForce(accepting.get(), options_.cert_file, options_.ca_file));
    if (dialling != accepting) {
      QUORATE_RETURN_IF_ERROR(
          CheckIsInForce(dialling.get(), options_.dial_cert_file, options_.ca_file));
    }
    LogInfo("TLS files reloaded certificate={}", options_.cert_file);
  }
  accepting_ = std::move(accepting);
  dialling_ = std::move(dialling);
  digests_ = std::move(digests);
  return absl::OkStatus();
}

absl::Status TlsContext::LoadRevocations() {
  if (options_.crl_file.empty()) return absl::OkStatus();
  QUORATE_ASSIGN_OR_RETURN(revocations_, Revocations::Load(options_.crl_file));
  return absl::OkStatus();
}

absl::Status TlsContext::Refresh() {
  ERR_clear_error();
  absl::Status status = context_files_.Refresh([this] { return LoadContexts(); });
  status.Update(revocation_file_.Refresh([this] { return LoadRevocations(); }));
  return status;
}

void TlsContext::RefreshOrWarn() {
  if (const absl::Status status = Refresh(); !status.ok()) {
    LogWarning("changed TLS files are unusable, keeping the old ones cause={}", Message(status));
  }
}

const std::map<std::string, std::string>& TlsContext::LoadedFiles() {
  RefreshOrWarn();
  return digests_;
}

// `context` refers to a data member, so it sees the result of the refresh.
SSL* TlsContext::NewSsl(const std::shared_ptr<SSL_CTX>& context) {
  RefreshOrWarn();
  SSL* ssl = SSL_new(context.get());
  QUORATE_CHECK(ssl != nullptr, "cannot start a TLS session: {}", TakeOpenSslError());
  SSL_set_app_data(ssl, this);
  return ssl;
}

// Called for each certificate, once the chain is known to be trusted.
int TlsContext::Verify(int trusted, X509_STORE_CTX* chain) {
  if (trusted != 1) return 0;
  const auto* ssl = static_cast<const SSL*>(
      X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const auto* self = static_cast<const TlsContext*>(SSL_get_app_data(ssl));
  X509* certificate = X509_STORE_CTX_get_current_cert(chain);
  if (self->revocations_.Contains(certificate)) {
    X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REVOKED);
    return 0;
  }
  if (X509_STORE_CTX_get_error_depth(chain) == 0 && !self->Allows(certificate)) {
    X509_STORE_CTX_set_error(chain, X509_V_ERR_APPLICATION_VERIFICATION);
    return 0;
  }
  return 1;
}

bool TlsContext::Allows(X509* certificate) const {
  const std::vector<std::string>& names = options_.allowed_common_names;
  if (!names.empty() && std::ranges::count(names, CommonName(certificate)) == 0) return false;
  const auto covered = [certificate](const std::string& host) { return Covers(certificate, host); };
  return options_.allowed_hosts.empty() || std::ranges::any_of(options_.allowed_hosts, covered);
}

std::unique_ptr<TlsSession> TlsContext::Accept() {
  SSL* ssl = NewSsl(accepting_);
  SSL_set_accept_state(ssl);
  SSL_set_verify(ssl, VerifyMode(options_.client_certificates), Verify);
  return std::make_unique<TlsSession>(ssl);
}

std::unique_ptr<TlsSession> TlsContext::Connect(const std::string& host) {
  SSL* ssl = NewSsl(dialling_);
  SSL_set_connect_state(ssl);
  const bool unverified = options_.http2_client
                              ? options_.skip_verify
                              : options_.cert_file.empty() && options_.ca_file.empty();
  SSL_set_verify(ssl, unverified ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, Verify);
  return SessionTo(ssl, server_name_.empty() ? host : server_name_);
}

}  // namespace quorate::net
