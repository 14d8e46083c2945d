#include "member/proxy/identity.h"

#include "member/common/base/hash.h"
#include "member/common/base/quote.h"

namespace quorate::proxy {
namespace {

constexpr size_t kLoginsPerGeneration = 1 << 15;

}  // namespace

bool IsError(const absl::Status& status, const errors::Error& error) {
  const std::string_view text = error.text;
  return Message(status).ends_with(text.substr(text.rfind(':') + 1));
}

bool NeedsLogin(const absl::Status& status) {
  return IsError(status, errors::InvalidToken) || IsError(status, errors::UserEmpty) ||
         IsError(status, errors::AuthRevisionOld);
}

bool IsAuthError(const absl::Status& status) {
  return NeedsLogin(status) || absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status);
}

absl::Status ExplainAuthError(const Caller& caller, absl::Status status) {
  if (!caller.token.empty()) return status;
  if (!IsError(status, errors::InvalidToken) && !IsError(status, errors::UserEmpty)) return status;
  if (caller.certificate_name.empty()) return errors::UserEmpty();
  return absl::UnauthenticatedError(
      fmt::format("proxy: the name {} in your certificate cannot be carried to the cluster; log in "
                  "with a password, or connect to a member",
                  Quoted(caller.certificate_name)));
}

absl::Status ParseCancelReason(const std::string& reason) {
  absl::Status status = absl::UnknownError(reason);
  for (const errors::Error& known : {errors::InvalidToken, errors::UserEmpty,
                                     errors::AuthRevisionOld, errors::PermissionDenied}) {
    if (IsError(status, known)) return known();
  }
  return status;
}

void LoginCache::Add(std::string_view token, Login login) {
  if (newer_.size() == kLoginsPerGeneration) older_ = std::exchange(newer_, {});
  newer_[Sha256(token)] = std::move(login);
}

Login LoginCache::Find(std::string_view token) const {
  const std::string hash = Sha256(token);
  for (const auto* generation : {&newer_, &older_}) {
    if (const auto found = generation->find(hash); found != generation->end()) return found->second;
  }
  return {};
}

}  // namespace quorate::proxy
