#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "member/proxy/upstream.h"

namespace quorate::proxy {

// The proxy's own user, and the token that it has now. It logs in only when the cluster demands
// it. It must outlive the upstream's callbacks.
class Credential {
 public:
  // Asked at each login, so that the password can change.
  using Password = std::function<absl::StatusOr<std::string>()>;

  // `user` is empty for a proxy that has no credential.
  Credential(Upstream& upstream, const Clock& clock, std::string user, Password password)
      : upstream_(upstream),
        clock_(clock),
        user_(std::move(user)),
        password_(std::move(password)) {}

  bool exists() const { return !user_.empty(); }
  const std::string& token() const { return token_; }
  bool logging_in() const { return !waiting_.empty(); }

  // Replaces `refused`, unless that has happened already. `done` may be called at once. It gets
  // PermissionDenied if there is no credential, or the cluster does not accept it.
  void Renew(const std::string& rejected, Done done);

  // Calls as the proxy, and logs in if that is needed.
  template <typename Response, typename Request>
  void CallAs(std::string_view path, const Request& request, Reply<Response> reply) {
    Call(path, std::make_shared<Request>(request), kLoginsPerCall,
         Parsing<Response>(std::move(reply)));
  }

 private:
  // A token with a short life can expire on its way to its first use.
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
  // Checking a password costs the cluster much, so a wrong one is not tried again at once.
  absl::Status rejection_;
  Instant next_login_at_;
};

}  // namespace quorate::proxy
