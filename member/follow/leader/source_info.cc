#include "member/follow/leader/source_info.h"

namespace quorate::follow {

namespace pb = etcdserverpb;

Fetch<std::optional<admin::v1::FollowStatus>> AskIfQuorate(SourceClient& source) {
  QUORATE_AWAIT(auto status, source.Call<admin::v1::FollowStatus>(
                                 kStatusPath, admin::v1::FollowStatusRequest()));
  if (absl::IsUnimplemented(status.status())) co_return std::optional<admin::v1::FollowStatus>();
  QUORATE_CO_RETURN_IF_ERROR(status.status());
  co_return std::optional<admin::v1::FollowStatus>(*std::move(status));
}

Fetch<SourceInfo> Identify(SourceClient& source, std::optional<admin::v1::FollowStatus> quorate) {
  if (!quorate) {
    QUORATE_AWAIT_OR_RETURN(StatusOf(source.Call<pb::AuthUserListResponse>(
        "/etcdserverpb.Auth/UserList", pb::AuthUserListRequest())));
  }
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::ResponseHeader header, source.ReadHeader());
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::StatusResponse status, source.ReadStatus());
  QUORATE_CO_RETURN_IF_ERROR(CheckSameMember(header, status.header()));
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::ResponseHeader later, source.ReadHeader());
  SourceInfo info;
  info.later_revision = later.revision();
  info.cluster = header.cluster_id();
  info.revision = header.revision();
  info.log_index = status.raftindex();
  info.quorate = std::move(quorate);
  co_return info;
}

}  // namespace quorate::follow
