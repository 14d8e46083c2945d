#include "member/follow/real_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "member/common/base/check.h"
#include "member/common/base/disk.h"
#include "member/common/base/errors.h"
#include "member/common/etcd/roles.h"
#include "member/common/net/tls.h"
#include "member/proxy/credential.h"
#include "member/proxy/member_pool.h"

namespace quorate::follow {
namespace {

constexpr Duration kFolderInterval = std::chrono::seconds(1);

// What --follow-credentials-dir holds. The contents of the files are read again as they are needed.
struct CredentialFiles {
  static absl::StatusOr<CredentialFiles> In(const std::string& folder) {
    if (folder.empty()) return CredentialFiles();
    QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, SystemDisk().List(folder));
    const auto path = [&](const char* name) {
      return std::ranges::count(names, name) > 0 ? JoinPath(folder, name) : "";
    };
    CredentialFiles files{"", path("password"), path("ca.crt"), path("tls.crt"), path("tls.key")};
    if (files.certificate.empty() != files.key.empty()) {
      return absl::InvalidArgumentError(
          fmt::format("{} must have both tls.crt and tls.key, or neither", folder));
    }
    if (files.password.empty()) return files;
    QUORATE_RETURN_IF_ERROR(proxy::ReadLoginFile(files.password, "password").status());
    files.user = etcd::kRoot;
    if (const std::string name = path("username"); !name.empty()) {
      QUORATE_ASSIGN_OR_RETURN(files.user, proxy::ReadLoginFile(name, "user name"));
    }
    return files;
  }
  bool operator==(const CredentialFiles&) const = default;

  std::string user;
  // Paths. Each is empty if there is no such file.
  std::string password;
  std::string ca;
  std::string certificate;
  std::string key;
};

struct Dialler {
  Dialler(net::EventLoop& loop, const Clock& clock, const std::vector<net::Url>& endpoints,
          const CredentialFiles& files, std::unique_ptr<net::TlsContext> context)
      : files(files),
        tls(std::move(context)),
        pool(loop,
             {.tls = tls.get(),
              .max_message_bytes = INT32_MAX,
              .ping_after = std::chrono::seconds(1),
              .ping_timeout = std::chrono::seconds(3)},
             endpoints, /*has_client_certificate=*/false, std::make_shared<MemoryBudget>()),
        credential(pool, clock, files.user,
                   [path = files.password] { return proxy::ReadLoginFile(path, "password"); }) {}

  const CredentialFiles files;
  const std::unique_ptr<net::TlsContext> tls;
  proxy::MemberPool pool;
  proxy::Credential credential;
};

class FolderLink final : public Link {
 public:
  FolderLink(net::EventLoop& loop, const Clock& clock, Settings settings)
      : loop_(loop), clock_(clock), settings_(std::move(settings)) {
    ReadFolder();
    if (diallers_.empty()) QUORATE_CHECK(Use({}).ok(), "TLS does not work without any files");
  }

  proxy::Upstream& upstream() override { return diallers_.front().pool; }
  proxy::Credential& credential() override { return diallers_.front().credential; }
  void RequireCluster(uint64_t cluster) override { diallers_.front().pool.RequireCluster(cluster); }
  void Learn(const etcdserverpb::MemberListResponse& members) override {
    diallers_.front().pool.Learn(members);
  }
  std::string Failures() const override { return diallers_.front().pool.Failures(); }
  absl::Status CheckCredentials() const override {
    if (usable_.ok()) return usable_;
    return absl::FailedPreconditionError(
        fmt::format("the credentials for the source cannot be used: {}", Message(usable_)));
  }

 private:
  void ReadFolder() {
    loop_.After(kFolderInterval, [this] { ReadFolder(); });
    const absl::StatusOr<CredentialFiles> files = CredentialFiles::In(settings_.credentials_dir);
    usable_ = files.ok() ? Use(*files) : files.status();
  }

  absl::Status Use(const CredentialFiles& files) {
    const auto known = std::ranges::find(diallers_, files, &Dialler::files);
    if (known != diallers_.end()) {
      diallers_.splice(diallers_.begin(), diallers_, known);
      return absl::OkStatus();
    }
    std::unique_ptr<net::TlsContext> tls;
    if (settings_.endpoints.front().tls) {
      QUORATE_ASSIGN_OR_RETURN(tls, net::TlsContext::Load({.cert_file = files.certificate,
                                                           .key_file = files.key,
                                                           .ca_file = files.ca,
                                                           .http2_client = true}));
    }
    diallers_.emplace_front(loop_, clock_, settings_.endpoints, files, std::move(tls));
    return absl::OkStatus();
  }

  net::EventLoop& loop_;
  const Clock& clock_;
  const Settings settings_;
  // The first is in use. The loop has callbacks into the others.
  std::list<Dialler> diallers_;
  absl::Status usable_;
};

}  // namespace

std::shared_ptr<Link> RealLink(net::EventLoop& loop, const Clock& clock, const Settings& settings) {
  return std::make_shared<FolderLink>(loop, clock, settings);
}

}  // namespace quorate::follow
