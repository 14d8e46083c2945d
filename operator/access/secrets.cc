#include "operator/access/secrets.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/base/password.h"
#include "member/common/base/quote.h"
#include "member/common/base/random.h"
#include "operator/access/memoized.h"
#include "operator/render/pod.h"

namespace quorate::access {
namespace {

using model::DeclaredUser;
using model::TrustRoot;

constexpr char kPasswordKey[] = "password";
// The CA bundle that verifies the proxy's clients. Its ca.crt is taken: that verifies the members.
constexpr char kProxyClientCaKey[] = "client-ca.crt";

std::string NewPassword() {
  SystemRandom random;
  return fmt::format("{:016x}{:016x}", random.Next(), random.Next());
}

// Root can store a hash of any bcrypt cost, and the highest cost takes days to check. So a costly
// hash counts as a mismatch, and is replaced.
bool IsCheapHash(const std::string& hash) {
  constexpr char kMaxCost[] = "12";
  return hash.starts_with("$2a$") && hash.substr(4, 2) <= kMaxCost;
}

bool IsHashOf(const std::string& password, const std::string& hash) {
  if (password.empty() || !IsCheapHash(hash)) return false;
  return Memoized({hash, password}, [&] { return PasswordMatches(password, hash); });
}

std::string MemberOf(const std::string& secret) { return secret.substr(0, secret.rfind('-')); }

model::MemberFiles FilesIn(const SecretData& data, bool for_clients) {
  std::vector<std::string> names = {render::kPeerCaFile, render::kPeerCertificateFile};
  if (for_clients) {
    names.insert(names.end(), {render::kClientCaFile, render::kServerCertificateFile});
  }
  model::MemberFiles files;
  for (const std::string& name : names) {
    files.digests.insert(absl::BytesToHexString(Sha256(ValueOf(data, name))));
  }
  const char* served = for_clients ? render::kServerCertificateFile : render::kPeerCertificateFile;
  if (const auto info = InfoOf(ValueOf(data, served)); info.ok()) files.expires = info->not_after;
  files.stamp = model::Hex(Checksum(absl::StrJoin(files.digests, "")));
  return files;
}

}  // namespace

Secrets::Secrets(const model::Observed& observed, model::ByName<SecretData> existing,
                 SuppliedSecrets supplied)
    : cluster_(observed.cluster),
      addresses_(cluster_, *observed.state),
      domain_(observed.state->domain),
      now_(observed.now),
      standby_(observed.state->standby),
      users_(observed.security.users),
      user_secrets_(observed.security.user_secrets),
      existing_(std::move(existing)),
      supplied_(std::move(supplied)),
      ca_secrets_(cluster_, now_, existing_, supplied_) {
  users_[model::kRoot] = {.name = model::kRoot,
                          .password = cluster_.spec.root_password,
                          .secret = RootSecretName(cluster_)};
  user_secrets_[RootSecretName(cluster_)] = {.user = model::kRoot};
}

const SecretData& Secrets::Existing(const std::string& name) const {
  static const SecretData kEmpty;
  const SecretData* data = model::Find(existing_, name);
  return data != nullptr ? *data : kEmpty;
}

// When a user's Secret is renamed, the password is copied from the old Secret.
std::string Secrets::PasswordOf(const std::string& user) const {
  const DeclaredUser* declared = model::Find(users_, user);
  if (declared == nullptr) return "";
  std::string password;
  for (const auto& [name, secret] : user_secrets_) {
    if (secret.user != user || (!password.empty() && name != declared->secret)) continue;
    password = ValueOf(Existing(name), kPasswordKey);
  }
  return password;
}

std::optional<absl::StatusOr<std::string>> Secrets::PasswordFromSpec(
    const DeclaredUser& user) const {
  if (!user.password) return std::nullopt;
  return SuppliedPassword(
      supplied_, *user.password,
      user.name == model::kRoot ? "spec.auth.rootPasswordSecretRef" : "spec.passwordSecretRef");
}

// While the user-supplied Secret is unusable, the last password is kept, so that certificates are
// still renewed.
absl::StatusOr<std::string> Secrets::WantedPassword(const DeclaredUser& user) const {
  const std::string last = PasswordOf(user.name);
  const std::optional<absl::StatusOr<std::string>> chosen = PasswordFromSpec(user);
  if (chosen && (chosen->ok() || last.empty())) return *chosen;
  if (user.name == model::kRoot && (standby_ || last.empty())) {
    if (auto password = RootPasswordOfSource(supplied_, cluster_.spec)) return *password;
  }
  if (last.empty()) return NewPassword();
  return CleanPassword(last);
}

std::vector<std::string> Secrets::HostsOf(const std::string& service) const {
  const std::string in_namespace = fmt::format("{}.{}", service, cluster_.ns);
  return {service, in_namespace, in_namespace + ".svc",
          fmt::format("{}.svc.{}", in_namespace, domain_)};
}

// The longest of a Service's DNS names that the user-supplied server certificate covers.
std::optional<std::string> Secrets::HostInSuppliedCertificate(const std::string& service) const {
  const auto info = InfoOf(ca_secrets_.Of(TrustRoot::kServerCertificate).current.pair.certificate);
  if (!info.ok()) return std::nullopt;
  std::optional<std::string> longest;
  for (const std::string& host : HostsOf(service)) {
    const std::string wildcard = "*" + host.substr(service.size());
    const auto covers = [&](const std::string& name) { return name == host || name == wildcard; };
    if (std::ranges::any_of(info->dns_names, covers)) longest = host;
  }
  return longest;
}

DesiredSecret::Leaf Secrets::LeafOf(TrustRoot signer, pki::LeafRequest request) const {
  request.lifetime = cluster_.spec.certificate_lifetime;
  return {kCertificateKey, kPrivateKeyKey, ca_secrets_.Of(signer).current, std::move(request)};
}

void Secrets::AddServer(const std::string& service, pki::LeafRequest request,
                        DesiredSecret& desired) const {
  const pki::KeyPair& supplied = ca_secrets_.Of(TrustRoot::kServerCertificate).current.pair;
  if (!supplied.key.empty() && (service == cluster_.name || HostInSuppliedCertificate(service))) {
    desired.values[render::kServerCertificateFile] = supplied.certificate;
    desired.values[render::kServerKeyFile] = supplied.key;
    return;
  }
  // Server usage only: as a client certificate, its common name would authenticate a user.
  request.usage = pki::Usage::kServer;
  for (const std::string& host : HostsOf(service)) request.dns_names.push_back(host);
  request.dns_names.emplace_back("localhost");
  request.ip_addresses = {"127.0.0.1", "::1"};
  std::vector<std::string> names = cluster_.spec.extra_names;
  if (std::ranges::count(names, cluster_.spec.external_host) == 0)
    names.push_back(cluster_.spec.external_host);
  for (const std::string& name : names) {
    if (const std::optional<std::string> address = pki::AsAddress(name)) {
      request.ip_addresses.push_back(*address);
    } else if (pki::IsDnsName(name)) {
      request.dns_names.push_back(name);
    }
  }
  DesiredSecret::Leaf& leaf = desired.leaves.emplace_back(LeafOf(TrustRoot::kClientCa, request));
  leaf.certificate_key = render::kServerCertificateFile;
  leaf.private_key_key = render::kServerKeyFile;
}

DesiredSecret Secrets::ForMember(const std::string& member) const {
  const std::string host = addresses_.MemberHost(member);
  DesiredSecret::Leaf peer = LeafOf(TrustRoot::kPeerCa, {member, {host}});
  peer.certificate_key = render::kPeerCertificateFile;
  peer.private_key_key = render::kPeerKeyFile;
  DesiredSecret desired{
      .values = {{render::kPeerCaFile, ca_secrets_.Of(TrustRoot::kPeerCa).Signers()}},
      .leaves = {peer}};
  if (!cluster_.spec.tls) return desired;
  desired.values[render::kClientCaFile] = ca_secrets_.Of(TrustRoot::kClientCa).Signers();
  AddServer(cluster_.name, {member, {host, member}}, desired);
  return desired;
}

absl::StatusOr<DesiredSecret> Secrets::ForUser(const DeclaredUser& user) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string password, WantedPassword(user));
  const std::string host =
      HostInSuppliedCertificate(cluster_.name).value_or(addresses_.ServiceHost());
  DesiredSecret desired{
      .values = {{"username", user.name},
                 {kPasswordKey, password},
                 {"endpoints",
                  fmt::format("{}://{}:{}", addresses_.client_scheme(), host, model::kClientPort)},
                 {"externalEndpoints", ExternalUrl(cluster_.spec)},
                 {"host", host},
                 {"port", std::to_string(model::kClientPort)}}};
  if (!cluster_.spec.tls) return desired;
  desired.values[kCaKey] = ca_secrets_.RootsForClients();
  desired.leaves.push_back(
      LeafOf(TrustRoot::kClientCa, {.common_name = user.name, .usage = pki::Usage::kClient}));
  if (user.name == model::kProxyUser) {
    desired.values[kProxyClientCaKey] = ca_secrets_.Of(TrustRoot::kClientCa).Signers();
    AddServer(user.secret, {user.secret}, desired);
  }
  return desired;
}

bool Secrets::IsCa(const std::string& name) const {
  return name == PeerCaName(cluster_) || name == ClientCaName(cluster_);
}

absl::StatusOr<DesiredSecret> Secrets::Desired(const std::string& name,
                                               const std::string& user) const {
  if (IsMemberSecretName(cluster_, name)) return ForMember(MemberOf(name));
  const DeclaredUser* holder =
      model::Find(users_, name == RootSecretName(cluster_) ? model::kRoot : user);
  if (holder != nullptr && holder->secret == name) return ForUser(*holder);
  return absl::NotFoundError(fmt::format("no user wants the Secret {}", name));
}

bool Secrets::IsCurrent(const std::string& name, const std::string& user) const {
  if (IsCa(name)) return ca_secrets_.IsUsable(name);
  const absl::StatusOr<DesiredSecret> desired = Desired(name, user);
  return desired.ok() && desired->IsSatisfiedBy(Existing(name), now_);
}

absl::StatusOr<SecretData> Secrets::Wanted(const model::Ensure& step) const {
  if (IsCa(step.name)) return ca_secrets_.Create(step.name);
  QUORATE_ASSIGN_OR_RETURN(const DesiredSecret desired, Desired(step.name, step.user));
  return desired.Fill(Existing(step.name), now_);
}

absl::StatusOr<SecretData> Secrets::RootWithNewPassword() const {
  QUORATE_ASSIGN_OR_RETURN(SecretData data,
                           Wanted({model::Part::kRootSecret, RootSecretName(cluster_)}));
  data[kPasswordKey] = NewPassword();
  return data;
}

// This key never leaves the operator's memory, so its certificate lasts as long as the CA.
absl::StatusOr<pki::KeyPair> Secrets::ForOperator() const {
  return pki::Issue(
      ca_secrets_.Of(TrustRoot::kPeerCa).current.pair,
      {.common_name = model::kManager, .usage = pki::Usage::kClient, .lifetime = kCaLifetime},
      now_);
}

void Secrets::AssessSupplied(model::Security& security) const {
  for (const auto& [name, user] : users_) {
    const std::optional<absl::StatusOr<std::string>> chosen = PasswordFromSpec(user);
    if (!chosen || chosen->ok()) continue;
    const model::Problem problem{model::kSecretUnusable, std::string(Message(chosen->status()))};
    if (name == model::kRoot) {
      security.problems.push_back(problem);
    } else {
      security.user_problems.try_emplace(name, problem);
    }
  }
  for (const std::string& name : cluster_.spec.extra_names) {
    if (pki::AsAddress(name) || pki::IsDnsName(name)) continue;
    security.problems.push_back(
        {"BadName", fmt::format("{} in spec.tls.extraNames is neither a DNS name nor an IP "
                                "address, and is left out of the certificates; correct it",
                                Quoted(name))});
  }
}

void Secrets::Assess(model::Observed& observed) const {
  model::Security& security = observed.security;
  ca_secrets_.Assess(security);
  AssessSupplied(security);
  for (auto& [name, secret] : observed.secrets) {
    secret.current = IsCurrent(name);
    if (!IsMemberSecretName(cluster_, name)) continue;
    security.files[MemberOf(name)] = FilesIn(Existing(name), cluster_.spec.tls);
  }
  for (auto& [name, secret] : security.user_secrets) secret.current = IsCurrent(name, secret.user);
}

model::Accounts Secrets::Compare(const admin::v1::ListAccessResponse& response) const {
  model::Accounts accounts{.auth = response.auth_enabled()};
  for (const authpb::User& user : response.users()) {
    accounts.users[user.name()] = {
        .roles = {user.roles().begin(), user.roles().end()},
        .passwordless = user.options().no_password(),
        .has_password_of_secret = IsHashOf(PasswordOf(user.name()), user.password()),
        .hash_is_unchecked = !IsCheapHash(user.password())};
  }
  for (const authpb::Role& role : response.roles()) {
    model::Permissions& permissions = accounts.roles[role.name()];
    for (const authpb::Permission& permission : role.keypermission()) {
      permissions[{permission.key(), permission.range_end()}] =
          static_cast<model::Rights>(permission.permtype());
    }
  }
  return accounts;
}

}  // namespace quorate::access
