#include "member/proxy/credential.h"

#include "member/common/api/auth.pb.h"
#include "member/common/base/disk.h"
#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

constexpr Duration kLoginRetryDelay = std::chrono::seconds(2);

}  // namespace

absl::StatusOr<std::string> ReadLoginFile(const std::string& path, std::string_view what) {
  QUORATE_ASSIGN_OR_RETURN(const std::string saved, SystemDisk().Read(path));
  std::string text(StripBomAndNewlines(saved));
  if (!text.empty() && IsUtf8(text)) return text;
  return absl::InvalidArgumentError(
      fmt::format("{} holds no {}; save it there as UTF-8 text", path, what));
}

void Credential::Renew(const std::string& rejected, Done done) {
  if (!exists()) return done(MissingError());
  if (token_ != rejected) return done(absl::OkStatus());
  if (clock_.Now() < next_login_at_) return done(rejection_);
  waiting_.push_back(std::move(done));
  if (waiting_.size() == 1) LogIn();
}

void Credential::Call(std::string_view path,
                      const std::shared_ptr<google::protobuf::Message>& request, int logins_left,
                      Reply<std::string_view> reply) {
  auto on_response = [=, this, path = std::string(path), token = token_,
                      reply = std::move(reply)](absl::StatusOr<std::string_view> response) mutable {
    if (absl::IsDeadlineExceeded(response.status()) && token_ == token) token_.clear();
    if (!NeedsLogin(response.status()) || logins_left == 0) return reply(std::move(response));
    Renew(token, [=, this, reply = std::move(reply)](const absl::Status& renewed) mutable {
      if (!renewed.ok()) return reply(renewed);
      Call(path, request, logins_left - 1, std::move(reply));
    });
  };
  upstream_.Call(path, {.token = token_, .timeout = kOwnTimeout}, *request, std::move(on_response));
}

void Credential::LogIn() {
  absl::StatusOr<std::string> password = password_();
  if (!password.ok()) return Finish(absl::PermissionDeniedError(password.status().message()));
  etcdserverpb::AuthenticateRequest request;
  request.set_name(user_);
  request.set_password(*std::move(password));
  upstream_.CallAs<etcdserverpb::AuthenticateResponse>(
      "/etcdserverpb.Auth/Authenticate", {.timeout = kOwnTimeout}, request,
      [this](const absl::StatusOr<etcdserverpb::AuthenticateResponse>& response) {
        const absl::Status& status = response.status();
        if (IsError(status, errors::AuthFailed) || IsError(status, errors::NoPasswordUser)) {
          return Finish(absl::PermissionDeniedError(status.message()));
        }
        if (!status.ok() && !IsError(status, errors::AuthNotEnabled)) return Finish(status);
        token_ = status.ok() ? response->token() : "";
        Finish(absl::OkStatus());
      });
}

void Credential::Finish(const absl::Status& outcome) {
  if (absl::IsPermissionDenied(outcome)) {
    rejection_ = outcome;
    next_login_at_ = clock_.Now() + kLoginRetryDelay;
  }
  for (Done& done : std::exchange(waiting_, {})) done(outcome);
}

}  // namespace quorate::proxy
