#include "member/proxy/credential.h"

#include "member/common/api/auth.pb.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

constexpr Duration kBetweenRefusedLogins = std::chrono::seconds(2);

}  // namespace

void Credential::Renew(const std::string& refused, Done done) {
  if (!exists()) return done(absl::PermissionDeniedError("the proxy has no --user"));
  if (token_ != refused) return done(absl::OkStatus());
  if (clock_.Now() < refusal_holds_until_) return done(refusal_);
  waiting_.push_back(std::move(done));
  if (waiting_.size() == 1) LogIn();
}

void Credential::Call(std::string_view path,
                      const std::shared_ptr<google::protobuf::Message>& request, int logins_left,
                      Reply<std::string_view> reply) {
  auto on_answer = [=, this, token = token_,
                    reply = std::move(reply)](absl::StatusOr<std::string_view> answer) mutable {
    if (absl::IsDeadlineExceeded(answer.status()) && token_ == token) token_.clear();
    if (!NeedsLogin(answer.status()) || logins_left == 0) return reply(std::move(answer));
    Renew(token, [=, this, reply = std::move(reply)](const absl::Status& renewed) mutable {
      if (!renewed.ok()) return reply(renewed);
      Call(path, request, logins_left - 1, std::move(reply));
    });
  };
  upstream_.Call(path, {.token = token_, .timeout = kOwnTimeout}, *request, std::move(on_answer));
}

void Credential::LogIn() {
  absl::StatusOr<std::string> password = password_();
  if (!password.ok()) return Conclude(absl::PermissionDeniedError(password.status().message()));
  etcdserverpb::AuthenticateRequest request;
  request.set_name(user_);
  request.set_password(*std::move(password));
  upstream_.Ask<etcdserverpb::AuthenticateResponse>(
      "/etcdserverpb.Auth/Authenticate", {.timeout = kOwnTimeout}, request,
      [this](const absl::StatusOr<etcdserverpb::AuthenticateResponse>& response) {
        const absl::Status& status = response.status();
        if (Is(status, errors::AuthFailed) || Is(status, errors::NoPasswordUser)) {
          return Conclude(absl::PermissionDeniedError(status.message()));
        }
        if (!status.ok() && !Is(status, errors::AuthNotEnabled)) return Conclude(status);
        token_ = status.ok() ? response->token() : "";
        Conclude(absl::OkStatus());
      });
}

void Credential::Conclude(const absl::Status& outcome) {
  if (absl::IsPermissionDenied(outcome)) {
    refusal_ = outcome;
    refusal_holds_until_ = clock_.Now() + kBetweenRefusedLogins;
  }
  for (Done& done : std::exchange(waiting_, {})) done(outcome);
}

}  // namespace quorate::proxy
