// The settings of TLS, and the contexts that make sessions from them.
#pragma once

#include <openssl/types.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/certificates.h"
#include "member/common/net/file_watch.h"
#include "member/common/net/tls_session.h"

namespace quorate::net {

enum class ClientCertificates {
  kIgnored,
  // Not demanded, but verified if one is given.
  kOptional,
  kRequired,
};

enum class TlsVersion { k12, k13 };

struct TlsOptions {
  // PEM files. The certificate may be followed by its chain.
  std::string cert_file;
  std::string key_file;
  // The only CAs that are trusted. The system's CAs are not.
  std::string ca_file;
  ClientCertificates client_certificates = ClientCertificates::kIgnored;

  // Another pair to present when dialling.
  std::string dial_cert_file;
  std::string dial_key_file;
  // With no `cert_file`, a self-signed certificate for these hosts is created at start-up. Nobody
  // can verify such a certificate, so dialling then accepts any certificate, unless there is a
  // `ca_file`.
  std::vector<std::string> self_signed_hosts;
  int self_signed_years = 1;
  // For a context that only dials, as an ordinary client of HTTP/2. It needs no certificate, and
  // without a `ca_file` it trusts the system's CAs or, with `skip_verify`, any server.
  bool http2_client = false;
  bool skip_verify = false;

  // Checks of the other side's certificate, whichever side dialled. An empty list allows all.
  std::string crl_file;
  std::vector<std::string> allowed_common_names;
  std::vector<std::string> allowed_hosts;

  TlsVersion min_version = TlsVersion::k12;
  TlsVersion max_version = TlsVersion::k13;
  // For TLS 1.2, as CipherList gives it.
  std::string ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

  bool enabled() const { return !cert_file.empty() || !self_signed_hosts.empty(); }
};

// OpenSSL's list for the TLS 1.2 suites among `names`, which are spelt as in Go. It leaves out RC4
// and 3DES, which are broken, and the suites of TLS 1.3, which are always on. It may be empty.
absl::StatusOr<std::string> CipherList(const std::vector<std::string>& names);

// A certificate, its key and the trusted CAs. When the files change, new sessions use the new
// content, or the old content while the new is unusable. The context must outlive its sessions'
// handshakes.
class TlsContext {
 public:
  // Fails, naming the file, if a file is unreadable, the key does not match, or the certificate has
  // expired.
  static absl::StatusOr<std::unique_ptr<TlsContext>> Load(TlsOptions options);

  // Offers HTTP/2 and HTTP/1.1 to a client that asks.
  std::unique_ptr<TlsSession> Accept();
  // The server's certificate must cover `host`, a name or an IP address.
  std::unique_ptr<TlsSession> Connect(const std::string& host);
  // From now on, every server's certificate must cover `name` in place of its host.
  void ExpectServerName(std::string name) { server_name_ = std::move(name); }

  // The certificate files that a new session would use: the SHA-256 of each in hex, by path.
  const std::map<std::string, std::string>& LoadedFiles();

 private:
  explicit TlsContext(TlsOptions options);
  absl::Status LoadContexts();
  absl::Status LoadRevocations();
  absl::Status Refresh();
  void RefreshOrWarn();
  SSL* NewSsl(const std::shared_ptr<SSL_CTX>& context);
  static int Verify(int trusted, X509_STORE_CTX* chain);
  bool Allows(X509* certificate) const;

  const TlsOptions options_;
  FileWatch context_files_;
  // Watched separately, so that a broken certificate does not delay a revocation.
  FileWatch revocation_file_;
  std::shared_ptr<SSL_CTX> accepting_;
  std::shared_ptr<SSL_CTX> dialling_;
  std::map<std::string, std::string> digests_;
  Revocations revocations_;
  std::string server_name_;
};

}  // namespace quorate::net
