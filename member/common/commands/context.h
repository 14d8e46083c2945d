// `log`, `undelete` and `quota`, which `quorate` and the plugin both run. Every call blocks.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <optional>
#include <string>

#include "member/common/client/connection.h"

namespace quorate::commands {

// For a call that only needs a quorum, and for one that may read the whole history or archive.
inline constexpr Duration kCallDeadline = std::chrono::seconds(15);
inline constexpr Duration kReadingDeadline = std::chrono::hours(6);

// What a program gives a command.
struct Context {
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(client::Method<Request, Response> method, const Request& request,
                                Duration deadline = kCallDeadline) const {
    Response response;
    QUORATE_RETURN_IF_ERROR(call(method.path, request, response, deadline));
    return response;
  }

  // Calls a voter as root. It may repeat the call.
  std::function<absl::Status(const char* path, const google::protobuf::Message& request,
                             google::protobuf::Message& response, Duration deadline)>
      call;
  // Writes to standard output, and to standard error.
  std::function<absl::Status(const std::string&)> print;
  std::function<void(const std::string&)> tell;
  bool json = false;
  WallTime now;
};

// Waits until the members have uploaded `revision`, which is compacted. Fails if that takes too
// long, unless the archive to read is another than theirs.
absl::Status AwaitUpload(const Context& context, int64_t revision, bool own_archive);

// The keys that `log` or `undelete` is about, and where their past may be.
struct KeyChoice {
  absl::Status Validate() const;
  std::string First() const;
  std::string RangeEnd() const;

  std::string key;
  bool prefix = false;
  // Unset: the cluster's own.
  std::optional<std::string> archive_url;
};

}  // namespace quorate::commands
