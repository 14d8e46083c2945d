// etcd's errors. Clients tell them apart by their exact text, and decide from it and the code
// whether to send a request again.
#pragma once

#include "member/common/base/status.h"

namespace quorate::errors {

struct Error {
  absl::StatusCode code;
  const char* text;

  absl::Status operator()() const { return {code, text}; }
};

using enum absl::StatusCode;

// clang-format off
inline constexpr Error
    EmptyKey{kInvalidArgument, "etcdserver: key is not provided"},
    KeyNotFound{kInvalidArgument, "etcdserver: key not found"},
    ValueProvided{kInvalidArgument, "etcdserver: value is provided"},
    LeaseProvided{kInvalidArgument, "etcdserver: lease is provided"},
    TooManyOps{kInvalidArgument, "etcdserver: too many operations in txn request"},
    DuplicateKey{kInvalidArgument, "etcdserver: duplicate key given in txn request"},
    InvalidSortOption{kInvalidArgument, "etcdserver: invalid sort option"},
    InvalidApiVersion{kInvalidArgument, "etcdserver: invalid client api version"},
    RequestTooLarge{kInvalidArgument, "etcdserver: request is too large"},
    Compacted{kOutOfRange, "etcdserver: mvcc: required revision has been compacted"},
    FutureRevision{kOutOfRange, "etcdserver: mvcc: required revision is a future revision"},
    TooManyRequests{kUnknown, "etcdserver: too many requests"},
    NoSpace{kResourceExhausted, "etcdserver: mvcc: database space exceeded"},
    Corrupt{kDataLoss, "etcdserver: corrupt cluster"},
    LeaseExists{kFailedPrecondition, "etcdserver: lease already exists"},
    LeaseTtlTooLarge{kOutOfRange, "etcdserver: too large lease TTL"},
    LeaseNotFound{kNotFound, "etcdserver: requested lease not found"};

inline constexpr Error
    MemberExists{kFailedPrecondition, "etcdserver: member ID already exist"},
    PeerUrlExists{kFailedPrecondition, "etcdserver: Peer URLs already exists"},
    TooFewStarted{kUnknown, "etcdserver: re-configuration failed due to not enough started members"},
    InvalidMemberUrls{kInvalidArgument, "etcdserver: given member URLs are invalid"},
    MemberNotFound{kNotFound, "etcdserver: member not found"},
    NotALearner{kFailedPrecondition, "etcdserver: can only promote a learner member"},
    LearnerNotReady{kFailedPrecondition, "etcdserver: can only promote a learner member which is in sync with leader"},
    TooManyLearners{kFailedPrecondition, "etcdserver: too many learner members in cluster"},
    ChangeInProgress{kFailedPrecondition, "etcdserver: re-configuration failed, another membership change is in progress"},
    NotForLearner{kFailedPrecondition, "etcdserver: rpc not supported for learner"},
    BadTransferee{kFailedPrecondition, "etcdserver: bad leader transferee"},
    NotLeader{kFailedPrecondition, "etcdserver: not leader"},
    TransferTimedOut{kUnknown, "etcdserver: request timed out, leader transfer took too long"},
    Unhealthy{kUnavailable, "etcdserver: unhealthy cluster"};

inline constexpr Error
    RootUserMissing{kFailedPrecondition, "etcdserver: root user does not exist"},
    RootRoleMissing{kFailedPrecondition, "etcdserver: root user does not have root role"},
    UserExists{kFailedPrecondition, "etcdserver: user name already exists"},
    UserEmpty{kInvalidArgument, "etcdserver: user name is empty"},
    UserNotFound{kFailedPrecondition, "etcdserver: user name not found"},
    RoleExists{kFailedPrecondition, "etcdserver: role name already exists"},
    RoleNotFound{kFailedPrecondition, "etcdserver: role name not found"},
    RoleEmpty{kInvalidArgument, "etcdserver: role name is empty"},
    AuthFailed{kInvalidArgument, "etcdserver: authentication failed, invalid user ID or password"},
    NoPasswordUser{kUnknown, "auth: authentication failed, password was given for no password user"},
    PasswordTooLong{kUnknown, "bcrypt: password length exceeds 72 bytes"},
    PermissionNotGiven{kInvalidArgument, "etcdserver: permission not given"},
    PermissionDenied{kPermissionDenied, "etcdserver: permission denied"},
    RoleNotGranted{kFailedPrecondition, "etcdserver: role is not granted to the user"},
    PermissionNotGranted{kFailedPrecondition, "etcdserver: permission is not granted to the role"},
    AuthNotEnabled{kFailedPrecondition, "etcdserver: authentication is not enabled"},
    InvalidToken{kUnauthenticated, "etcdserver: invalid auth token"},
    AuthRevisionOld{kInvalidArgument, "etcdserver: revision of auth store is old"},
    InvalidAuthManagement{kInvalidArgument, "etcdserver: invalid auth management"};

// Clients never retry a write after these errors, so they suit a write whose outcome is unknown.
inline constexpr Error
    NoLeader{kUnavailable, "etcdserver: no leader"},
    Stopped{kUnavailable, "etcdserver: server stopped"},
    TimedOut{kUnavailable, "etcdserver: request timed out"},
    LeaderFailed{kUnavailable, "etcdserver: request timed out, possibly due to previous leader failure"};

// Clients retry any call after this error, so use it only for a write that was never proposed.
inline constexpr Error NeverProposed{kDeadlineExceeded, "context deadline exceeded"};

// Like NeverProposed, but it also makes clients other than etcd's own try another member.
inline constexpr Error TryElsewhere{kUnavailable, "there is no connection available"};
// clang-format on

}  // namespace quorate::errors
