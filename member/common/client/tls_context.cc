#include "member/common/client/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "member/common/base/check.h"
#include "member/common/base/pem.h"
#include "member/common/net/certificates.h"
#include "member/common/net/tls_verification.h"

namespace quorate::client {
namespace {

absl::Status UseClientCertificate(SSL_CTX* context, const Credentials& credentials) {
  const auto chain = ReadPemChain(ReaderOf(credentials.certificate).get()).certificates;
  ERR_clear_error();
  if (chain.empty()) return absl::InvalidArgumentError("the client's certificate is not in PEM");
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(ReaderOf(credentials.key).get(), nullptr, NoPassword, nullptr),
      EVP_PKEY_free);
  if (!key || SSL_CTX_use_cert_and_key(context, chain[0].get(), key.get(), nullptr, 1) != 1) {
    return absl::InvalidArgumentError("the client's key is unusable: " + net::TakeOpenSslError());
  }
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ClientTlsContext>> ClientTlsContext::Load(
    const Credentials& credentials) {
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  auto tls = std::make_shared<ClientTlsContext>();
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
  if (context == nullptr) return absl::InternalError("TLS: " + net::TakeOpenSslError());
  tls->context_.reset(context, SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_alpn_protos(context, kHttp2, sizeof kHttp2);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  net::UseChainVerification(context, net::TrustedCas::kOwn);
  for (const auto& ca : ReadPemChain(ReaderOf(credentials.ca).get()).certificates) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), ca.get());
  }
  QUORATE_RETURN_IF_ERROR(UseClientCertificate(context, credentials));
  return tls;
}

std::unique_ptr<net::TlsSession> ClientTlsContext::Connect(const std::string& name) const {
  SSL* ssl = SSL_new(context_.get());
  QUORATE_CHECK(ssl != nullptr, "cannot start TLS: {}", net::TakeOpenSslError());
  SSL_set_connect_state(ssl);
  return net::SessionTo(ssl, name);
}

absl::StatusOr<std::shared_ptr<const ClientTlsContext>> TlsContextCache::For(
    const Credentials& credentials) {
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  if (const auto found = in_use_.find(credentials); found != in_use_.end()) {
    return found->second.lock();
  }
  QUORATE_ASSIGN_OR_RETURN(std::shared_ptr<const ClientTlsContext> tls,
                           ClientTlsContext::Load(credentials));
  in_use_[credentials] = tls;
  return tls;
}

}  // namespace quorate::client
