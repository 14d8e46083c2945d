#include "member/cli/config/backup_checks.h"

#include <algorithm>

namespace quorate::cli {
namespace {

using admin::v1::Location;

// Null unless the flag has a value.
const Setting* Given(const Settings& settings, const std::string& name) {
  const auto found = settings.given.find(name);
  return found == settings.given.end() || found->second.text.empty() ? nullptr : &found->second;
}

// A flag that did nothing could send the data elsewhere, or leave it unencrypted. `use` begins the
// flags' names.
absl::Status CheckStorage(const std::string& use, const bucket::Options& storage,
                          const Settings& settings) {
  const Location::Kind kind = storage.location.kind();
  for (const auto& [name, setting] : settings.given) {
    const bool misfits = (name.starts_with(use + "s3-") && kind != Location::S3) ||
                         (name.starts_with(use + "storage-") && kind == Location::FOLDER) ||
                         (name == use + "storage-account" && kind != Location::AZURE);
    if (!misfits || setting.text.empty()) continue;
    return absl::InvalidArgumentError(fmt::format("{} does not apply to a {} URL; drop it",
                                                  setting.source,
                                                  bucket::SchemeOf(storage.location)));
  }
  constexpr std::pair<const char*, const char*> kRivals[] = {
      {"url", "s3-bucket"},
      {"url", "s3-prefix"},
      {"storage-endpoint", "s3-endpoint"},
      {"storage-ca-file", "s3-ca-file"},
      {"storage-credentials-dir", "s3-credentials-dir"}};
  for (const auto& [general, of_s3] : kRivals) {
    const Setting* one = Given(settings, use + general);
    const Setting* other = Given(settings, use + of_s3);
    if (one == nullptr || other == nullptr) continue;
    return absl::InvalidArgumentError(
        fmt::format("{} and {} exclude each other; drop one", one->source, other->source));
  }
  return bucket::Open(storage).status();
}

}  // namespace

absl::Status CheckBackup(const Config& config, const Settings& settings) {
  if (config.backup) return CheckStorage("backup-", config.backup->storage, settings);
  // Without this error, the user would believe that backups are running.
  for (const auto& [name, setting] : settings.given) {
    if (!name.starts_with("backup-") || setting.text.empty()) continue;
    return absl::InvalidArgumentError(fmt::format(
        "{} needs --backup-s3-bucket or --backup-url, which turn backup on", setting.source));
  }
  return absl::OkStatus();
}

absl::Status CheckFollow(const Config& config, const Settings& settings) {
  const follow::Settings& follow = config.follow;
  if (follow.archive && !follow.endpoints.empty()) {
    return absl::InvalidArgumentError(
        "--follow-endpoints and --follow-archive exclude each other; drop one");
  }
  if (std::ranges::any_of(follow.endpoints, &net::Url::tls) &&
      !std::ranges::all_of(follow.endpoints, &net::Url::tls)) {
    return absl::InvalidArgumentError("--follow-endpoints must be all https, or all http");
  }
  if (follow.archive && config.backup &&
      bucket::IsSamePlace(follow.archive->location, config.backup->storage.location)) {
    return absl::InvalidArgumentError(
        "a standby cannot back up to the archive that it follows; give its backup another prefix");
  }
  // Without this error, a cluster that was meant to be a standby would start empty and take writes.
  for (const auto& [name, setting] : settings.given) {
    if (!name.starts_with("follow-") || setting.text.empty()) continue;
    const bool of_archive = name == "follow-archive" || name.starts_with("follow-s3-") ||
                            name.starts_with("follow-storage-") ||
                            name == "follow-encryption-key-file";
    if (of_archive ? follow.archive.has_value() : !follow.endpoints.empty()) continue;
    if (name == "follow-require-auth" && follow.archive) continue;
    return absl::InvalidArgumentError(fmt::format(
        "{} needs {}", setting.source, of_archive ? "--follow-archive" : "--follow-endpoints"));
  }
  return follow.archive ? CheckStorage("follow-", *follow.archive, settings) : absl::OkStatus();
}

}  // namespace quorate::cli
