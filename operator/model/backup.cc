#include "operator/model/backup.h"

#include <fmt/format.h>

#include <array>

#include "operator/model/names.h"

namespace quorate::model {

std::string_view Name(QuorumLossPolicy policy) {
  constexpr std::array kNames = {"Manual", "FromSurvivor", "FromSurvivorThenBackup"};
  return kNames.at(Raw(policy));
}

std::string_view Name(StorageKind kind) {
  constexpr std::array kNames = {"s3", "gcs", "azure", "volume"};
  return kNames.at(Raw(kind));
}

std::string MountPath(const Storage& volume) {
  return fmt::format("/archives/{}{}{}", volume.bucket, volume.prefix.empty() ? "" : "/",
                     volume.prefix);
}

std::string UrlOf(const Storage& storage) {
  if (storage.kind == StorageKind::kVolume) return "file://" + MountPath(storage);
  constexpr std::array kSchemes = {"s3", "gs", "azblob"};
  return fmt::format("{}://{}/{}", kSchemes.at(Raw(storage.kind)), storage.bucket, storage.prefix);
}

std::string Describe(const Storage& storage) {
  std::string text = UrlOf(storage);
  if (!storage.account.empty()) text += " in the account " + storage.account;
  return storage.endpoint.empty() ? text : text + " at " + storage.endpoint;
}

std::string NamedSource(const Bootstrap& bootstrap) {
  const auto& [archive, snapshot, etcd] = bootstrap;
  if (etcd) return fmt::format("the etcd at {}", fmt::join(etcd->endpoints, ", "));
  if (snapshot) {
    return fmt::format("the file {} in {}", snapshot->path,
                       snapshot->storage ? Describe(*snapshot->storage) : "PVC " + snapshot->pvc);
  }
  if (!archive) return "";
  const auto& [revision, time, timeline] = archive->point;
  std::string point;
  if (!timeline.empty()) point += ", timeline " + timeline;
  if (Raw(archive->cluster_id) != 0) point += ", cluster " + Hex(Raw(archive->cluster_id));
  if (revision) point += fmt::format(", revision {}", *revision);
  if (time) point += ", time " + WriteTime(*time);
  return point.empty() ? "" : Describe(archive->storage) + point;
}

}  // namespace quorate::model
