#include "operator/access/rotation_state.h"

#include <absl/time/time.h>

#include "operator/model/names.h"

namespace quorate::access {
namespace {

constexpr char kNext[] = "next.";
constexpr char kSourceKey[] = "source";
constexpr char kSpreadKey[] = "spread-at";
constexpr char kUnhurriedKey[] = "unhurried-until";
constexpr char kRequestKey[] = "request";

// A CA that the operator generated is its own root.
Credential CredentialAt(const SecretData& data, const std::string& prefix) {
  Credential credential{
      {ValueOf(data, prefix + kCertificateKey), ValueOf(data, prefix + kPrivateKeyKey)},
      ValueOf(data, prefix + kCaKey),
      ValueOf(data, prefix + kSourceKey)};
  if (credential.source.empty()) credential.roots = credential.pair.certificate;
  return credential;
}

void WriteCredential(const Credential& credential, const std::string& prefix, SecretData& data) {
  data[prefix + kCertificateKey] = credential.pair.certificate;
  data[prefix + kPrivateKeyKey] = credential.pair.key;
  data[prefix + kCaKey] = credential.source.empty() ? "" : credential.roots;
  data[prefix + kSourceKey] = credential.source;
}

std::optional<model::Time> TimeAt(const SecretData& data, const std::string& key) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_sec, ValueOf(data, key), &time, nullptr)) return std::nullopt;
  return model::Time(std::chrono::seconds(absl::ToUnixSeconds(time)));
}

std::string WithoutChain(const Credential& credential) {
  const std::string& chain = credential.pair.certificate;
  return chain.substr(0, chain.find("-----BEGIN", 1));
}

}  // namespace

RotationState RotationState::Read(const SecretData& data, const std::string& prefix) {
  RotationState rotation{.current = CredentialAt(data, prefix),
                         .previous_signers = ValueOf(data, prefix + kPrevious + kCertificateKey),
                         .previous_roots = ValueOf(data, prefix + kPrevious + kCaKey),
                         .propagated_at = TimeAt(data, prefix + kSpreadKey),
                         .grace_until = TimeAt(data, prefix + kUnhurriedKey),
                         .request = ValueOf(data, prefix + kRequestKey)};
  const Credential next = CredentialAt(data, prefix + kNext);
  if (!next.roots.empty()) rotation.next = next;
  return rotation;
}

void RotationState::Write(const std::string& prefix, SecretData& data) const {
  WriteCredential(current, prefix, data);
  WriteCredential(next.value_or(Credential()), prefix + kNext, data);
  data[prefix + kPrevious + kCertificateKey] = previous_signers;
  data[prefix + kPrevious + kCaKey] = previous_roots;
  data[prefix + kSpreadKey] = propagated_at ? model::WriteTime(*propagated_at) : "";
  data[prefix + kUnhurriedKey] = grace_until ? model::WriteTime(*grace_until) : "";
  data[prefix + kRequestKey] = request;
}

std::string RotationState::Signers() const {
  return WithoutChain(current) + (next ? WithoutChain(*next) : "") + previous_signers;
}

std::string RotationState::Roots() const {
  return current.roots + (next ? next->roots : "") + previous_roots;
}

void RotationState::Introduce(const Credential& wanted, bool is_ca) {
  const auto is_trusted_like = [&](const Credential& known) {
    return wanted.roots == known.roots && (!is_ca || WithoutChain(wanted) == WithoutChain(known));
  };
  if (is_trusted_like(current)) {
    current = wanted;
    if (std::exchange(next, std::nullopt)) propagated_at.reset();
    return;
  }
  if (!next || !is_trusted_like(*next)) propagated_at.reset();
  next = wanted;
  // Without a user-supplied server certificate, members serve certificates from the client CA,
  // which clients always trust.
  if (wanted.roots.empty()) Switch();
}

void RotationState::Switch() {
  previous_signers += WithoutChain(current);
  previous_roots += current.roots;
  current = *std::exchange(next, std::nullopt);
  propagated_at.reset();
}

void RotationState::Retire() {
  previous_signers.clear();
  previous_roots.clear();
  propagated_at.reset();
  grace_until.reset();
}

}  // namespace quorate::access
