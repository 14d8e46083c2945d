#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "member/common/api/auth.pb.h"
#include "member/common/base/executor.h"
#include "member/common/etcd/key_range.h"
#include "member/proxy/credential.h"

namespace quorate::proxy {

// Caches which keys users may read. The watchers of a shared watch must still be checked after
// their tokens have expired. A check takes one call, unless users or roles have changed.
class PermissionCache {
 public:
  enum class Mode {
    kUnknown,
    // Auth is off.
    kAuthOff,
    // Auth is on, and the proxy can read roles.
    kRolesReadable,
    // Auth is on, and the proxy cannot read roles.
    kRolesUnreadable,
  };

  enum class Decision {
    kAllowed,
    kDenied,
    // Only the cluster can decide, from the watcher's own token.
    kAskCluster,
    // The last check was not about this user.
    kUnchecked,
  };

  PermissionCache(Credential& credential, const Clock& clock)
      : credential_(credential), clock_(clock) {}

  Mode mode() const { return mode_; }
  bool checking() const { return on_checked_ != nullptr; }

  // Reads the permissions of `users`, and calls `on_checked` unless the cluster fails to respond.
  // Until the next check, Decide then reflects the state at `checked_at` or later.
  void Check(std::set<std::string> users, Task on_checked);
  Instant checked_at() const { return checked_at_; }
  // `user` is empty for a caller whom the proxy does not know.
  Decision Decide(const std::string& user, etcd::KeyRange range) const;

  // The version of the user's password at the same check. Empty if the cluster does not report it.
  std::string_view PasswordVersion(const std::string& user) const;

  // Someone has logged in, so auth is on whatever the last check found.
  void OnLogin();

 private:
  void ReadAuthStatus();
  void OnStatus(const etcdserverpb::AuthStatusResponse& status);
  void ReadMissing();
  void ReadUser(const std::string& user);
  void ReadPasswordVersion(const std::string& user);
  void ReadRole(const std::string& role);
  void OnRead(const absl::Status& status);
  void ComputeReadableKeys();
  void Finish(Mode mode);
  void OnFailure(const absl::Status& cause);

  Credential& credential_;
  const Clock& clock_;
  Mode mode_ = Mode::kUnknown;
  Instant checked_at_;

  // All as of one cluster id and auth revision.
  std::pair<uint64_t, uint64_t> version_;
  std::map<std::string, std::vector<std::string>> roles_of_;
  std::map<std::string, std::vector<authpb::Permission>> permissions_of_;
  std::map<std::string, std::string> password_versions_;
  std::map<std::string, etcd::KeySet> readable_;

  // The check in progress.
  std::set<std::string> users_;
  Task on_checked_;
  int pending_reads_ = 0;
  absl::Status failure_;
};

}  // namespace quorate::proxy
