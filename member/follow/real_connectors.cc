#include "member/follow/real_connectors.h"

#include <absl/strings/str_join.h>

#include "member/backup/archive/open.h"
#include "member/engine/rocks_engine.h"
#include "member/follow/real_link.h"
#include "member/replica/unused_directory.h"

namespace quorate::follow {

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
    connectors.source = bucket::UrlOf(settings.archive->location);
    connectors.open_archive =
        std::bind_front(archive::Open, *settings.archive, settings.encryption_key_file);
  } else if (!settings.endpoints.empty()) {
    connectors.source = absl::StrJoin(
        settings.endpoints, ",", [](std::string* text, const net::Url& url) { *text += url.text; });
    connectors.link = RealLink(loop, clock, settings);
  }
  return connectors;
}

}  // namespace quorate::follow
