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

// What parties trust, and so can only be replaced through a time in which they trust both.
enum class TrustRoot {
  kPeerCa,
  kClientCa,
  kServerCertificate,  // The owner's own, with its issuer. Usually there is none.
};

// How far an anchor's replacement has come.
struct Rotation {
  bool outdated = false;       // Neither the current one nor the next is what is wanted.
  bool has_next = false;       // It is trusted, and not yet used.
  bool has_previous = false;   // It is still trusted, and no longer used.
  Time expires = Time::max();  // Of the current one.
  // Since when every Secret and every member has held all of the above.
  std::optional<Time> spread_at;
  // If only its age calls for a replacement: the end of the old one. Clients get all that time.
  std::optional<Time> unhurried_until;
  std::string request;  // The UID of the last RotateCA that has been acted on.

  bool operator==(const Rotation&) const = default;
};

// One write to the Secret that holds an anchor.
struct Rotate {
  enum class Move { kIntroduce, kNoteSpread, kSwitch, kRetire };

  TrustRoot trust_root = TrustRoot::kPeerCa;
  Move move = Move::kIntroduce;
  std::string request;  // With one, an authority is replaced however young it is.
};

// Changes an annotation of a member's pod, upon which the kubelet refreshes its files at once.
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
  std::string stamp;              // Of them all.
  std::string pod_stamp;          // The one that its pod is annotated with.

  bool operator==(const MemberFiles&) const = default;
};

struct UserSecret {
  std::string uid;
  std::string user;
  bool current = false;

  bool operator==(const UserSecret&) const = default;
};

// Something that only a person can mend.
struct Problem {
  std::string reason;
  std::string message;

  bool operator==(const Problem&) const = default;
};

// The reason of a problem with a Secret that the owner gives.
inline constexpr char kSecretUnusable[] = "SecretUnusable";

struct Security {
  // Empty unless the authorities are usable.
  std::map<TrustRoot, Rotation> rotations;
  std::map<std::string, MemberFiles> files;  // By member.
  std::string password_request;              // The last NewRootPassword::request.
  std::vector<Problem> problems;

  std::map<std::string, DeclaredUser> users;
  std::map<std::string, Permissions> roles;
  std::map<std::string, UserSecret> user_secrets;  // By the Secret's name.
  std::map<std::string, Problem> user_problems;

  std::optional<Accounts> accounts;  // From the leader, just now.
  std::string accounts_error;        // Why the leader gave none.

  bool operator==(const Security&) const = default;
};

std::string Phrase(const Rotate& step);
std::string Phrase(const RefreshPod& step);
std::string Phrase(const NewRootPassword& step);

// Such as "peer CA".
std::string_view Name(TrustRoot trust_root);

}  // namespace quorate::model
