#include "member/follow/forwarded_call.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/common/net/grpc_channel.h"
#include "member/proxy/identity.h"

namespace quorate::follow {
namespace {

namespace pb = etcdserverpb;
using api::Command;

template <typename Response>
Fetch<api::Result> ResultOf(Fetch<Response> call) {
  QUORATE_AWAIT_VALUE_OR_RETURN(Response response, std::move(call));
  api::Result result;
  result.set_revision(response.header().revision());
  if constexpr (std::is_same_v<Response, pb::PutResponse>) {
    *result.mutable_put() = std::move(response);
  } else if constexpr (std::is_same_v<Response, pb::DeleteRangeResponse>) {
    *result.mutable_delete_range() = std::move(response);
  } else if constexpr (std::is_same_v<Response, pb::TxnResponse>) {
    *result.mutable_txn() = std::move(response);
  }
  co_return result;
}

template <typename Response>
Fetch<api::Result> Send(SourceClient& source, std::string_view method, const auto& request) {
  return ResultOf(source.Call<Response>(fmt::format("/etcdserverpb.{}", method), request));
}

// Every response of the Auth service to a change has only a header.
Fetch<api::Result> SendToAuth(SourceClient& source, std::string_view method, const auto& request) {
  return Send<pb::AuthEnableResponse>(source, fmt::format("Auth/{}", method), request);
}

bool Wrote(const pb::TxnResponse& txn) {
  return std::ranges::any_of(txn.responses(), [](const pb::ResponseOp& op) {
    return op.has_response_put() || op.response_delete_range().deleted() > 0 ||
           (op.has_response_txn() && Wrote(op.response_txn()));
  });
}

}  // namespace

Fetch<api::Result> SendToSource(SourceClient& source, const Command& command) {
  switch (command.action_case()) {
    case Command::kPut:
      return Send<pb::PutResponse>(source, "KV/Put", command.put());
    case Command::kDeleteRange:
      return Send<pb::DeleteRangeResponse>(source, "KV/DeleteRange", command.delete_range());
    case Command::kTxn:
      return Send<pb::TxnResponse>(source, "KV/Txn", command.txn());
    case Command::kCompact:
      return Send<pb::CompactionResponse>(source, "KV/Compact", command.compact());
    case Command::kLeaseGrant:
      return Send<pb::LeaseGrantResponse>(source, "Lease/LeaseGrant", command.lease_grant());
    case Command::kLeaseRevoke:
      return Send<pb::LeaseRevokeResponse>(source, "Lease/LeaseRevoke", command.lease_revoke());
    case Command::kAuthEnable:
      return SendToAuth(source, "AuthEnable", command.auth_enable());
    case Command::kAuthDisable:
      return SendToAuth(source, "AuthDisable", command.auth_disable());
    case Command::kUserAdd:
      return SendToAuth(source, "UserAdd", command.user_add());
    case Command::kUserDelete:
      return SendToAuth(source, "UserDelete", command.user_delete());
    case Command::kUserChangePassword:
      return SendToAuth(source, "UserChangePassword", command.user_change_password());
    case Command::kUserGrantRole:
      return SendToAuth(source, "UserGrantRole", command.user_grant_role());
    case Command::kUserRevokeRole:
      return SendToAuth(source, "UserRevokeRole", command.user_revoke_role());
    case Command::kRoleAdd:
      return SendToAuth(source, "RoleAdd", command.role_add());
    case Command::kRoleDelete:
      return SendToAuth(source, "RoleDelete", command.role_delete());
    case Command::kRoleGrantPermission:
      return SendToAuth(source, "RoleGrantPermission", command.role_grant_permission());
    default:
      QUORATE_CHECK(command.has_role_revoke_permission(), "no client makes this command: action={}",
                    static_cast<int>(command.action_case()));
      return SendToAuth(source, "RoleRevokePermission", command.role_revoke_permission());
  }
}

bool ChangesAccess(const Command& command) { return command.action_case() >= Command::kAuthEnable; }

bool MadeRevision(const api::Result& result) {
  return result.has_put() || result.delete_range().deleted() > 0 || Wrote(result.txn());
}

bool IsRefusal(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kUnavailable:
      return Message(status) == net::kNeverSent;
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kInternal:
      return false;
    case absl::StatusCode::kUnknown:
      return proxy::IsError(status, errors::TooManyRequests) ||
             status == errors::PasswordTooLong() || status == errors::NoPasswordUser();
    default:
      return true;
  }
}

bool IsFenceRefusal(const absl::Status& status) {
  return proxy::IsError(status, errors::Corrupt) || status == store::StandbyRefusal();
}

}  // namespace quorate::follow
