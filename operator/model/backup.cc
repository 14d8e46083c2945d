#include "operator/model/backup.h"

#include <fmt/format.h>

#include <array>

#include "operator/model/names.h"

namespace quorate::model {

std::string_view Name(QuorumLossPolicy policy) {
  constexpr std::array kNames = {"Manual", "FromSurvivor", "FromSurvivorThenBackup"};
  return kNames.at(Raw(policy));
}

std::string Describe(const S3& s3) {
  return fmt::format("s3://{}/{}{}{}", s3.bucket, s3.prefix, s3.endpoint.empty() ? "" : " at ",
                     s3.endpoint);
}

std::string NamedSource(const Bootstrap& bootstrap) {
  const auto& [archive, snapshot, etcd] = bootstrap;
  if (etcd) return fmt::format("the etcd at {}", fmt::join(etcd->endpoints, ", "));
  if (snapshot) {
    return fmt::format("the file {} in {}", snapshot->path,
                       snapshot->s3 ? Describe(*snapshot->s3) : "PVC " + snapshot->pvc);
  }
  if (!archive) return "";
  const auto& [revision, time, timeline] = archive->point;
  std::string point;
  if (!timeline.empty()) point += ", timeline " + timeline;
  if (Raw(archive->cluster_id) != 0) point += ", cluster " + Hex(Raw(archive->cluster_id));
  if (revision) point += fmt::format(", revision {}", *revision);
  if (time) point += ", time " + WriteTime(*time);
  return point.empty() ? "" : Describe(archive->s3) + point;
}

}  // namespace quorate::model
