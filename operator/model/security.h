// What is observed of a cluster's certificates, users and roles. It holds no key and no password.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/model/accounts.h"
#include "operator/model/time.h"

namespace quorate::model {

// A certificate that others trust. It can be replaced only through a period in which they trust
// both the old and the new certificate.
enum class TrustRoot {
  kPeerCa,
  kClientCa,
  kServerCertificate,  // Supplied by the user, with its issuer. Usually there is none.
};

// How far the rotation of a trust root has come.
struct Rotation {
  bool outdated = false;       // Neither the current nor the next certificate is as wanted.
  bool has_next = false;       // A new certificate is trusted, but not used yet.
  bool has_previous = false;   // The old certificate is still trusted, but no longer used.
  Time expires = Time::max();  // Of the current certificate.
  // Since when every Secret and every member has held all of the above.
  std::optional<Time> propagated_at;
  // Set if only age causes the rotation: when the old certificate expires. Clients get all that
  // time.
  std::optional<Time> grace_until;
  std::string request;  // The UID of the last RotateCA that has been acted on.

  bool operator==(const Rotation&) const = default;
};

// One write to the Secret that holds a trust root.
struct Rotate {
  enum class Move { kIntroduce, kNotePropagated, kSwitch, kRetire };

  TrustRoot trust_root = TrustRoot::kPeerCa;
  Move move = Move::kIntroduce;
  std::string request;  // The UID of a RotateCA, which replaces even a new CA.
};

// Changes an annotation of a member's pod, which makes the kubelet refresh the pod's files at once.
struct RefreshPod {
  std::string name;
};

// Puts a new password into NAME-root, together with the UID of the request for it.
struct NewRootPassword {
  std::string request;
};

// The certificates in a member's Secret.
struct MemberFiles {
  std::set<std::string> digests;  // As Report::tls_files has them.
  std::string stamp;              // A digest of all the files.
  std::string pod_stamp;          // The stamp in the pod's annotation.
  Time expires = Time::max();  // Of the certificate that clients see, or else of the one for peers.

  bool operator==(const MemberFiles&) const = default;
};

struct UserSecret {
  std::string uid;
  std::string user;
  bool current = false;

  bool operator==(const UserSecret&) const = default;
};

// Something that only a person can fix.
struct Problem {
  std::string reason;
  std::string message;

  bool operator==(const Problem&) const = default;
};

// The reason of a problem with a user-supplied Secret.
inline constexpr char kSecretUnusable[] = "SecretUnusable";

struct Security {
  // Empty unless the CAs are usable.
  std::map<TrustRoot, Rotation> rotations;
  std::map<std::string, MemberFiles> files;  // By member.
  std::string password_request;              // The last NewRootPassword::request.
  std::vector<Problem> problems;

  std::map<std::string, DeclaredUser> users;
  std::map<std::string, Permissions> roles;
  std::map<std::string, DeclaredQuota> quotas;     // By the resource's name.
  std::map<std::string, UserSecret> user_secrets;  // By the Secret's name.
  std::map<std::string, Problem> user_problems;

  std::optional<Accounts> accounts;  // From the leader, just now.
  std::string accounts_error;        // Why the leader did not list them.

  bool operator==(const Security&) const = default;
};

std::string Phrase(const Rotate& step);
std::string Phrase(const RefreshPod& step);
std::string Phrase(const NewRootPassword& step);

// Such as "peer CA".
std::string_view Name(TrustRoot trust_root);

}  // namespace quorate::model
