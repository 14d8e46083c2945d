// The methods of quorate.admin.v1.Follow.
#pragma once

namespace quorate::follow {

inline constexpr char kStatusPath[] = "/quorate.admin.v1.Follow/Status";
inline constexpr char kPromotePath[] = "/quorate.admin.v1.Follow/Promote";
inline constexpr char kDemotePath[] = "/quorate.admin.v1.Follow/Demote";

}  // namespace quorate::follow
