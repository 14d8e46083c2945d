#include "operator/reconcile/secrets.h"

#include <absl/strings/escaping.h>
#include <google/protobuf/stubs/common.h>
#include <openssl/hmac.h>

#include <algorithm>

#include "member/base/random.h"
#include "operator/render/pod.h"

namespace quorate::reconcile {
namespace {

// Nothing renews a certificate, so each lasts as long as its authority.
constexpr Duration kLifetime = std::chrono::years(10);
constexpr size_t kLongestPassword = 72;  // bcrypt reads no further.

constexpr char kCertificateKey[] = "tls.crt";
constexpr char kPrivateKeyKey[] = "tls.key";
constexpr char kAuthorityKey[] = "ca.crt";
constexpr char kPasswordKey[] = "password";

std::string NewPassword() {
  SystemRandom random;
  return fmt::format("{:016x}{:016x}", random.Next(), random.Next());
}

// Parsing a key takes longer than all the rest of a pass, so each thread remembers its verdicts. It
// serves one cluster, which has two authorities.
bool IsUsable(const pki::KeyPair& authority) {
  thread_local std::map<std::string, bool> verdicts;
  const auto [verdict, is_new] = verdicts.try_emplace(authority.certificate + authority.key);
  if (is_new) verdict->second = pki::CheckKeyPair(authority).ok();
  return verdict->second;
}

absl::StatusOr<pki::KeyPair> ClientCertificate(const pki::KeyPair& authority,
                                               const std::string& name, WallTime now) {
  return pki::Issue(
      authority, {.common_name = name, .usage = pki::Usage::kClient, .lifetime = kLifetime}, now);
}

}  // namespace

absl::StatusOr<std::string> CleanPassword(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  if (text.empty() || text.size() > kLongestPassword) {
    return absl::InvalidArgumentError(fmt::format(
        "root's password has {} bytes; choose one of 1 to {}", text.size(), kLongestPassword));
  }
  std::string password(text);
  if (password.find('\0') != std::string::npos ||
      !google::protobuf::internal::IsStructurallyValidUTF8(password)) {
    return absl::InvalidArgumentError("root's password is not text; save it as UTF-8");
  }
  return password;
}

Secrets::Secrets(model::Cluster cluster, const model::State& state,
                 model::ByName<SecretData> existing,
                 std::optional<absl::StatusOr<std::string>> chosen_password)
    : cluster_(std::move(cluster)),
      addresses_(cluster_, state),
      existing_(std::move(existing)),
      chosen_password_(std::move(chosen_password)) {}

std::string Secrets::Value(const std::string& secret, const std::string& key) const {
  const SecretData* data = model::Find(existing_, secret);
  const std::string* value = data != nullptr ? model::Find(*data, key) : nullptr;
  return value != nullptr ? *value : "";
}

pki::KeyPair Secrets::KeyPairIn(const std::string& secret) const {
  return {Value(secret, kCertificateKey), Value(secret, kPrivateKeyKey)};
}

pki::KeyPair Secrets::PeerAuthority() const { return KeyPairIn(PeerAuthorityName(cluster_)); }

pki::KeyPair Secrets::ClientAuthority() const { return KeyPairIn(ClientAuthorityName(cluster_)); }

std::string Secrets::RootPassword() const { return Value(RootSecretName(cluster_), kPasswordKey); }

std::string Secrets::RootFingerprint() const {
  const std::string password = RootPassword();
  if (password.empty()) return "";
  const std::string key = PeerAuthority().key;
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(password.data()), password.size(), digest, &size);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), size});
}

absl::StatusOr<std::string> Secrets::WantedPassword() const {
  if (chosen_password_ && !chosen_password_->ok()) return chosen_password_->status();
  if (chosen_password_) return CleanPassword(**chosen_password_);
  return RootPassword().empty() ? "" : CleanPassword(RootPassword());
}

SecretData Secrets::ConnectionDetails() const {
  return {{"username", "root"},
          {"endpoints", addresses_.ServiceUrl()},
          {"host", addresses_.ServiceHost()},
          {"port", std::to_string(model::kClientPort)}};
}

bool Secrets::HasRootCertificate() const {
  const std::string name = RootSecretName(cluster_);
  return Value(name, kAuthorityKey) == ClientAuthority().certificate &&
         !Value(name, kCertificateKey).empty() && !Value(name, kPrivateKeyKey).empty();
}

bool Secrets::IsRootCurrent() const {
  const absl::StatusOr<std::string> password = WantedPassword();
  if (!password.ok() || password->empty() || *password != RootPassword()) return false;
  if (cluster_.spec.tls && !HasRootCertificate()) return false;
  return std::ranges::all_of(ConnectionDetails(), [&](const auto& detail) {
    return Value(RootSecretName(cluster_), detail.first) == detail.second;
  });
}

bool Secrets::IsMemberCurrent(const std::string& name) const {
  const auto has = [&](const char* key) { return !Value(name, key).empty(); };
  const bool for_peers = Value(name, render::kPeerAuthorityFile) == PeerAuthority().certificate &&
                         has(render::kPeerCertificateFile) && has(render::kPeerKeyFile);
  const bool for_clients =
      Value(name, render::kClientAuthorityFile) == ClientAuthority().certificate &&
      has(render::kServerCertificateFile) && has(render::kServerKeyFile);
  return for_peers && (for_clients || !cluster_.spec.tls);
}

bool Secrets::IsCurrent(const std::string& name) const {
  if (name == RootSecretName(cluster_)) return IsRootCurrent();
  if (name != PeerAuthorityName(cluster_) && name != ClientAuthorityName(cluster_)) {
    return IsMemberCurrent(name);
  }
  return IsUsable(KeyPairIn(name));
}

absl::StatusOr<SecretData> Secrets::NewAuthority(const std::string& name, WallTime now) const {
  const std::string title = pki::FitCommonName(fmt::format("{}.{}", name, cluster_.ns));
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair authority, pki::NewAuthority(title, now, kLifetime));
  return SecretData{{kCertificateKey, authority.certificate}, {kPrivateKeyKey, authority.key}};
}

absl::StatusOr<SecretData> Secrets::ForRoot(WallTime now) const {
  SecretData data = ConnectionDetails();
  QUORATE_ASSIGN_OR_RETURN(const std::string password, WantedPassword());
  data[kPasswordKey] = password.empty() ? NewPassword() : password;
  if (!cluster_.spec.tls) return data;

  pki::KeyPair root = KeyPairIn(RootSecretName(cluster_));
  if (!HasRootCertificate()) {
    QUORATE_ASSIGN_OR_RETURN(root, ClientCertificate(ClientAuthority(), "root", now));
  }
  data[kAuthorityKey] = ClientAuthority().certificate;
  data[kCertificateKey] = root.certificate;
  data[kPrivateKeyKey] = root.key;
  return data;
}

absl::StatusOr<SecretData> Secrets::ForMember(const std::string& member, WallTime now) const {
  pki::LeafRequest request{.common_name = member,
                           .dns_names = {addresses_.MemberHost(member)},
                           .usage = pki::Usage::kServerAndClient,
                           .lifetime = kLifetime};
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair peer, pki::Issue(PeerAuthority(), request, now));
  SecretData data = {{render::kPeerAuthorityFile, PeerAuthority().certificate},
                     {render::kPeerCertificateFile, peer.certificate},
                     {render::kPeerKeyFile, peer.key}};
  if (!cluster_.spec.tls) return data;

  // For serving only: as a client's certificate it would name a user.
  request.usage = pki::Usage::kServer;
  const std::string in_namespace = fmt::format("{}.{}", cluster_.name, cluster_.ns);
  request.dns_names.insert(request.dns_names.end(),
                           {cluster_.name, in_namespace, in_namespace + ".svc",
                            addresses_.ServiceHost(), member, "localhost"});
  request.ip_addresses = {"127.0.0.1", "::1"};
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair server, pki::Issue(ClientAuthority(), request, now));
  data[render::kClientAuthorityFile] = ClientAuthority().certificate;
  data[render::kServerCertificateFile] = server.certificate;
  data[render::kServerKeyFile] = server.key;
  return data;
}

absl::StatusOr<client::Credentials> Secrets::ForOperator(WallTime now) const {
  const pki::KeyPair authority = PeerAuthority();
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair own,
                           ClientCertificate(authority, model::kManager, now));
  return client::Credentials{authority.certificate, own.certificate, own.key};
}

}  // namespace quorate::reconcile
