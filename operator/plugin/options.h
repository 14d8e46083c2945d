#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/commands/command_line.h"
#include "member/common/reports/top.h"
#include "operator/kube/kubectl.h"

namespace quorate::plugin {

// The command line. An empty value differs from an absent option: a script with an unset variable
// must not restore to the newest point, or act on a cluster that it did not name.
struct Options {
  kube::Kubectl kubectl;
  std::string ns;
  std::optional<std::string> cluster;

  bool json = false;
  bool watch = false;
  bool verbose = false;
  bool all_namespaces = false;
  Duration member_timeout = std::chrono::seconds(10);

  bool yes = false;
  bool wait = true;
  bool force = false;
  std::optional<Duration> timeout;
  std::string member;
  std::optional<std::string> cluster_id;
  std::optional<std::string> revision;
  std::optional<std::string> time;
  std::optional<std::string> timeline;
  WallTime now;  // What a relative time counts back from.

  std::vector<std::string> endpoint_members;
  std::optional<std::string> secret;
  std::vector<std::string> etcdctl_arguments;

  std::string file;

  bool follow_logs = false;
  bool previous_logs = false;
  int64_t tail_lines = -1;
  std::string rotated;

  reports::TopOptions top;
  admin::v1::UsageRequest usage;
  commands::LogOptions log;
  commands::UndeleteOptions undelete;
  commands::QuotaOptions quota;
};

}  // namespace quorate::plugin
