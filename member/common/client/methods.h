// The member's methods that Quorate's own programs call.
#pragma once

#include "member/common/api/admin.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

inline constexpr Method<admin::v1::InspectRequest, admin::v1::InspectResponse> kInspect{
    "/quorate.admin.v1.Admin/Inspect"};
inline constexpr Method<admin::v1::FoundRequest, admin::v1::FoundResponse> kFound{
    "/quorate.admin.v1.Admin/Found"};
inline constexpr Method<admin::v1::JoinRequest, admin::v1::JoinResponse> kJoin{
    "/quorate.admin.v1.Admin/Join"};
inline constexpr Method<api::MembershipChange, api::ChangeOutcome> kChangeMembership{
    "/quorate.admin.v1.Admin/ChangeMembership"};
inline constexpr Method<admin::v1::HintAddressesRequest, admin::v1::HintAddressesResponse>
    kHintAddresses{"/quorate.admin.v1.Admin/HintAddresses"};
inline constexpr Method<admin::v1::RefoundRequest, admin::v1::RefoundResponse> kRefound{
    "/quorate.admin.v1.Admin/Refound"};
inline constexpr Method<admin::v1::FenceRequest, admin::v1::FenceResponse> kFence{
    "/quorate.admin.v1.Admin/Fence"};
inline constexpr Method<admin::v1::TakeSnapshotRequest, admin::v1::TakeSnapshotResponse>
    kTakeSnapshot{"/quorate.admin.v1.Admin/TakeSnapshot"};
inline constexpr Method<admin::v1::Location, admin::v1::ListArchiveResponse> kListArchive{
    "/quorate.admin.v1.Admin/ListArchive"};
inline constexpr Method<admin::v1::ArchiveSource, admin::v1::FindPointResponse> kFindPoint{
    "/quorate.admin.v1.Admin/FindPoint"};
inline constexpr Method<admin::v1::SetReadOnlyRequest, admin::v1::SetReadOnlyResponse> kSetReadOnly{
    "/quorate.admin.v1.Admin/SetReadOnly"};
inline constexpr Method<admin::v1::StartLeasesRequest, admin::v1::StartLeasesResponse> kStartLeases{
    "/quorate.admin.v1.Admin/StartLeases"};
inline constexpr Method<admin::v1::PromoteRequest, admin::v1::FollowStatus> kPromote{
    "/quorate.admin.v1.Follow/Promote"};
inline constexpr Method<admin::v1::EtcdSource, admin::v1::ProbeEtcdResponse> kProbeEtcd{
    "/quorate.admin.v1.Admin/ProbeEtcd"};

inline constexpr Method<etcdserverpb::MoveLeaderRequest, etcdserverpb::MoveLeaderResponse>
    kMoveLeader{"/etcdserverpb.Maintenance/MoveLeader"};
inline constexpr Method<etcdserverpb::AlarmRequest, etcdserverpb::AlarmResponse> kAlarm{
    "/etcdserverpb.Maintenance/Alarm"};

}  // namespace quorate::client
