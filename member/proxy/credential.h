#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "member/proxy/upstream.h"

namespace quorate::proxy {

// The text of a file that a person has saved. `what` names it in the error.
absl::StatusOr<std::string> ReadLoginFile(const std::string& path, std::string_view what);

// The proxy's own user and its current token. It logs in only when the cluster requires that. It
// must outlive the upstream's callbacks.
class Credential {
 public:
  // Called at each login, so that the password can change.
  using Password = std::function<absl::StatusOr<std::string>()>;

  // `user` is empty for a proxy that has no credential.
  Credential(Upstream& upstream, const Clock& clock, std::string user, Password password)
      : upstream_(upstream),
        clock_(clock),
        user_(std::move(user)),
        password_(std::move(password)) {}

  static absl::Status MissingError() {
    return absl::PermissionDeniedError("the proxy has no --user");
  }

  bool exists() const { return !user_.empty(); }
  const std::string& user() const { return user_; }
  const std::string& token() const { return token_; }
  bool logging_in() const { return !waiting_.empty(); }

  // Replaces the token `rejected`, unless that was already done. `done` may be called
  // synchronously. It gets PermissionDenied if there is no credential, or the cluster rejects the
  // credential.
  void Renew(const std::string& rejected, Done done);

  // Calls as the proxy, and logs in if that is needed.
  template <typename Response, typename Request>
  void CallAs(std::string_view path, const Request& request, Reply<Response> reply) {
    Call(path, std::make_shared<Request>(request), kLoginsPerCall,
         Parsing<Response>(std::move(reply)));
  }

 private:
  // A short-lived token can expire before its first use.
  static constexpr int kLoginsPerCall = 2;

  void Call(std::string_view path, const std::shared_ptr<google::protobuf::Message>& request,
            int logins_left, Reply<std::string_view> reply);
  void LogIn();
  void Finish(const absl::Status& outcome);

  Upstream& upstream_;
  const Clock& clock_;
  const std::string user_;
  const Password password_;
  std::string token_;
  std::vector<Done> waiting_;
  // Checking a password is expensive for the cluster, so a wrong password is not retried
  // immediately.
  absl::Status rejection_;
  Instant next_login_at_;
};

}  // namespace quorate::proxy
