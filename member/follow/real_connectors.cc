#include "member/follow/real_connectors.h"

#include <absl/strings/str_join.h>

#include "member/backup/bucket/framed_object.h"
#include "member/engine/rocks_engine.h"
#include "member/follow/real_link.h"
#include "member/replica/unused_directory.h"

namespace quorate::follow {
namespace {

absl::StatusOr<archive::Archive> OpenSourceArchive(const Settings& settings, std::stop_token stop) {
  bucket::S3Options options = *settings.archive;
  options.stop = std::move(stop);
  archive::Archive archive;
  QUORATE_ASSIGN_OR_RETURN(archive.bucket, bucket::OpenS3(std::move(options)));
  QUORATE_ASSIGN_OR_RETURN(archive.secret,
                           bucket::ReadKey(SystemDisk(), settings.encryption_key_file));
  return archive;
}

}  // namespace

Connectors RealConnectors(net::EventLoop& loop, const Clock& clock, const Settings& settings,
                          const std::string& data_dir) {
  Connectors connectors{
      .require_auth = settings.require_auth,
      .disk = SystemDisk(),
      .scratch_folder = JoinPath(data_dir, replica::kScratchFolder),
      .create_engine =
          [](const std::string& path) { return engine::OpenRocksEngine(path, /*create=*/true); },
      .open_file = etcd_snapshot::OpenInputFile};
  if (settings.archive) {
    const admin::v1::Location& location = settings.archive->location;
    connectors.source = fmt::format("s3://{}/{}", location.bucket(), location.prefix());
    connectors.open_archive = std::bind_front(OpenSourceArchive, settings);
  } else if (!settings.endpoints.empty()) {
    connectors.source = absl::StrJoin(
        settings.endpoints, ",", [](std::string* text, const net::Url& url) { *text += url.text; });
    connectors.link = RealLink(loop, clock, settings);
  }
  return connectors;
}

}  // namespace quorate::follow
