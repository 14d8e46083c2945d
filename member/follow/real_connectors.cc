#include "member/follow/real_connectors.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "member/backup/bucket/framed_object.h"
#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"
#include "member/common/etcd/roles.h"
#include "member/common/net/tls.h"
#include "member/engine/rocks_engine.h"
#include "member/proxy/member_pool.h"
#include "member/replica/unused_directory.h"

namespace quorate::follow {
namespace {

absl::StatusOr<std::string> ReadWord(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const std::string saved, SystemDisk().Read(path));
  std::string word(StripBomAndNewlines(saved));
  if (!word.empty() && IsUtf8(word)) return word;
  return absl::InvalidArgumentError(fmt::format("{} is empty, or is not UTF-8 text", path));
}

// The files of --follow-credentials-dir. Each is empty if there is none.
struct CredentialFiles {
  static absl::StatusOr<CredentialFiles> In(const std::string& folder) {
    if (folder.empty()) return CredentialFiles();
    QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, SystemDisk().List(folder));
    const auto path = [&](const char* name) {
      return std::ranges::count(names, name) > 0 ? JoinPath(folder, name) : "";
    };
    CredentialFiles files{path("username"), path("password"), path("ca.crt"), path("tls.crt"),
                          path("tls.key")};
    if (files.certificate.empty() == files.key.empty()) return files;
    return absl::InvalidArgumentError(
        fmt::format("{} must have both tls.crt and tls.key, or neither", folder));
  }

  std::string username;
  std::string password;
  std::string ca;
  std::string certificate;
  std::string key;
};

class PoolLink final : public Link {
 public:
  PoolLink(net::EventLoop& loop, const Clock& clock, const std::vector<net::Url>& endpoints,
           std::unique_ptr<net::TlsContext> tls, std::string user, const std::string& password_file)
      : tls_(std::move(tls)),
        pool_(loop,
              {.tls = tls_.get(),
               .max_message_bytes = INT32_MAX,
               .ping_after = std::chrono::seconds(1),
               .ping_timeout = std::chrono::seconds(3)},
              endpoints, /*has_client_certificate=*/false, std::make_shared<MemoryBudget>()),
        credential_(pool_, clock, std::move(user),
                    [password_file] { return ReadWord(password_file); }) {}

  proxy::Upstream& upstream() override { return pool_; }
  proxy::Credential& credential() override { return credential_; }
  void RequireCluster(uint64_t cluster) override { pool_.RequireCluster(cluster); }
  void Learn(const etcdserverpb::MemberListResponse& members) override { pool_.Learn(members); }
  std::string Failures() const override { return pool_.Failures(); }

 private:
  const std::unique_ptr<net::TlsContext> tls_;
  proxy::MemberPool pool_;
  proxy::Credential credential_;
};

absl::StatusOr<std::shared_ptr<Link>> Dial(net::EventLoop& loop, const Clock& clock,
                                           const Settings& settings) {
  QUORATE_ASSIGN_OR_RETURN(const CredentialFiles files,
                           CredentialFiles::In(settings.credentials_dir));
  std::unique_ptr<net::TlsContext> tls;
  if (std::ranges::any_of(settings.endpoints, &net::Url::tls)) {
    QUORATE_ASSIGN_OR_RETURN(tls, net::TlsContext::Load({.cert_file = files.certificate,
                                                         .key_file = files.key,
                                                         .ca_file = files.ca,
                                                         .http2_client = true}));
  }
  std::string user;
  if (!files.password.empty()) {
    QUORATE_RETURN_IF_ERROR(ReadWord(files.password).status());
    QUORATE_ASSIGN_OR_RETURN(user, files.username.empty() ? absl::StatusOr<std::string>(etcd::kRoot)
                                                          : ReadWord(files.username));
  }
  return std::make_shared<PoolLink>(loop, clock, settings.endpoints, std::move(tls),
                                    std::move(user), files.password);
}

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

absl::StatusOr<Connectors> RealConnectors(net::EventLoop& loop, const Clock& clock,
                                          const Settings& settings, const std::string& data_dir) {
  Connectors connectors{
      .disk = SystemDisk(),
      .scratch_folder = JoinPath(data_dir, replica::kScratchFolder),
      .create_engine =
          [](const std::string& path) { return engine::OpenRocksEngine(path, /*create=*/true); },
      .open_file = etcd_snapshot::OpenInputFile};
  if (settings.archive) {
    QUORATE_ASSIGN_OR_RETURN(const archive::Archive archive, OpenSourceArchive(settings, {}));
    connectors.source = archive.bucket->Describe("");
    connectors.open_archive = std::bind_front(OpenSourceArchive, settings);
  } else if (!settings.endpoints.empty()) {
    connectors.source = absl::StrJoin(
        settings.endpoints, ",", [](std::string* text, const net::Url& url) { *text += url.text; });
    QUORATE_ASSIGN_OR_RETURN(connectors.link, Dial(loop, clock, settings));
  }
  return connectors;
}

}  // namespace quorate::follow
