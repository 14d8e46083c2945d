#include "operator/observe/sources.h"

#include <nlohmann/json.hpp>

#include "member/common/base/text_file.h"
#include "operator/render/backup.h"
#include "operator/render/objects.h"
#include "operator/resources/fields.h"
#include "operator/resources/secret_text.h"

namespace quorate::observe {
namespace {

using namespace resources;
using SecretKeys = std::vector<std::string>;

// The values of these keys in the Secret `name`, as the user typed them. Empty if `name` is empty.
absl::StatusOr<render::SecretData> ReadSourceSecret(const io::ObjectClient& client,
                                                    const std::string& name,
                                                    const SecretKeys& needed,
                                                    const SecretKeys& optional = {}) {
  render::SecretData values;
  if (name.empty()) return values;
  const absl::StatusOr<Json> secret = client.Get(kube::kSecret, name);
  if (absl::IsNotFound(secret.status())) {
    return absl::NotFoundError(fmt::format("there is no Secret {}; create it", name));
  }
  QUORATE_RETURN_IF_ERROR(secret.status());
  render::SecretData data = render::ReadSecret(*secret);
  for (const SecretKeys& keys : {needed, optional}) {
    for (const std::string& key : keys) {
      QUORATE_ASSIGN_OR_RETURN(values[key], TypedValue(name, key, data[key]));
    }
  }
  for (const std::string& key : needed) {
    if (!values[key].empty()) continue;
    return absl::NotFoundError(fmt::format("Secret {} has no key {}; add it", name, key));
  }
  return values;
}

// Sets the kind too.
absl::Status ResolveCredentials(const model::Storage& storage, const io::ObjectClient& client,
                                admin::v1::Location& location) {
  struct Kind {
    admin::v1::Location::Kind wire;
    const char* id;
    const char* secret;
  };
  constexpr std::array<Kind, 4> kKinds = {
      {{admin::v1::Location::S3, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"},
       {admin::v1::Location::GCS, "GCS_ACCESS_KEY_ID", "GCS_SECRET_ACCESS_KEY"},
       {admin::v1::Location::AZURE, "", "AZURE_STORAGE_KEY"},
       {admin::v1::Location::FOLDER, "", ""}}};
  const auto& [wire, id, secret] = kKinds.at(Raw(storage.kind));
  SecretKeys needed = {id, secret};
  std::erase(needed, "");
  QUORATE_ASSIGN_OR_RETURN(
      render::SecretData data,
      ReadSourceSecret(client, storage.credentials_secret, needed, {"AWS_SESSION_TOKEN"}));
  location.set_kind(wire);
  location.set_access_key_id(data[id]);
  location.set_secret_access_key(data[secret]);
  if (wire == admin::v1::Location::S3) location.set_session_token(data["AWS_SESSION_TOKEN"]);
  return absl::OkStatus();
}

model::FromArchive WithoutSecrets(model::FromArchive archive) {
  archive.storage.credentials_secret = archive.storage.ca_secret = archive.encryption_secret = "";
  return archive;
}

absl::Status ResolveSnapshotFile(const model::FromSnapshot& snapshot,
                                 const io::ObjectClient& client,
                                 admin::v1::SnapshotSource& source) {
  if (!snapshot.storage) {
    source.set_path(fmt::format("{}/{}", render::kSnapshotPath, snapshot.path));
    return absl::OkStatus();
  }
  source.set_path(snapshot.path);
  QUORATE_ASSIGN_OR_RETURN(*source.mutable_location(), ResolveLocation(*snapshot.storage, client));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<admin::v1::Location> ResolveLocation(const model::Storage& storage,
                                                    const io::ObjectClient& client) {
  QUORATE_ASSIGN_OR_RETURN(render::SecretData ca,
                           ReadSourceSecret(client, storage.ca_secret, {render::kBucketCaKey}));
  admin::v1::Location location;
  QUORATE_RETURN_IF_ERROR(ResolveCredentials(storage, client, location));
  location.set_endpoint(storage.endpoint);
  location.set_region(storage.region);
  location.set_account(storage.account);
  const bool is_volume = storage.kind == model::StorageKind::kVolume;
  location.set_bucket(is_volume ? "" : storage.bucket);
  location.set_prefix(is_volume ? MountPath(storage) : storage.prefix);
  location.set_path_style(storage.path_style);
  location.set_authority(ca[render::kBucketCaKey]);
  return location;
}

absl::StatusOr<admin::v1::ArchiveSource> ResolveArchive(const model::FromArchive& archive,
                                                        const io::ObjectClient& client) {
  admin::v1::ArchiveSource source;
  QUORATE_ASSIGN_OR_RETURN(*source.mutable_location(), ResolveLocation(archive.storage, client));
  QUORATE_ASSIGN_OR_RETURN(
      render::SecretData key,
      ReadSourceSecret(client, archive.encryption_secret, {render::kEncryptionKey}));
  source.set_encryption_key(key[render::kEncryptionKey]);
  source.set_timeline(archive.point.timeline);
  if (archive.ancestry != model::Ancestry())
    WriteAncestry(archive.ancestry, *source.mutable_ancestry());
  source.set_cluster_id(Raw(archive.cluster_id));
  if (archive.point.revision) source.set_revision(*archive.point.revision);
  if (archive.point.time) {
    source.set_time_ms(std::max<int64_t>(archive.point.time->time_since_epoch().count(), 0));
  }
  return source;
}

absl::StatusOr<admin::v1::EtcdSource> ResolveEtcd(const model::FromEtcd& etcd,
                                                  const io::ObjectClient& client) {
  QUORATE_ASSIGN_OR_RETURN(
      render::SecretData secret,
      ReadSourceSecret(client, etcd.secret, {},
                       {"username", "password", "ca.crt", "tls.crt", "tls.key"}));
  admin::v1::EtcdSource source;
  for (const std::string& endpoint : etcd.endpoints) source.add_endpoints(endpoint);
  const bool password_only = secret["username"].empty() && !secret["password"].empty();
  source.set_username(password_only ? "root" : secret["username"]);
  source.set_password(secret["password"]);
  source.set_authority(secret["ca.crt"]);
  source.set_certificate(secret["tls.crt"]);
  source.set_key(secret["tls.key"]);
  return source;
}

absl::StatusOr<admin::v1::RefoundRequest> ResolveSources(const model::RestoreSeed& step,
                                                         const io::ObjectClient& client) {
  admin::v1::RefoundRequest request;
  request.set_served_revision(step.served_revision);
  request.set_require_archive(step.require_archive);
  const auto& [archive, snapshot, etcd] = step.source;
  if (archive) {
    absl::StatusOr<admin::v1::ArchiveSource> source = ResolveArchive(*archive, client);
    // A Secret that is gone or unusable must not block a recovery that a user has asked for. The
    // seed member then copies the survivor, and reports that it could not compare the archive.
    const bool bad_secret =
        absl::IsNotFound(source.status()) || absl::IsInvalidArgument(source.status());
    if (bad_secret && step.survivor && !step.require_archive) {
      source = ResolveArchive(WithoutSecrets(*archive), client);
    }
    QUORATE_ASSIGN_OR_RETURN(*request.mutable_archive(), std::move(source));
  } else if (snapshot) {
    QUORATE_RETURN_IF_ERROR(ResolveSnapshotFile(*snapshot, client, *request.mutable_snapshot()));
  } else if (etcd) {
    QUORATE_ASSIGN_OR_RETURN(*request.mutable_etcd(), ResolveEtcd(*etcd, client));
  }
  return request;
}

}  // namespace quorate::observe
