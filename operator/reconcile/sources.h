// Turns the sources that a spec names into what a member needs to read them. The operator itself
// never calls a store or an etcd. The Secrets are read live, and an error names the one at fault.
#pragma once

#include "member/common/api/admin.pb.h"
#include "operator/model/step.h"
#include "operator/reconcile/store.h"

namespace quorate::reconcile {

// What a Secret holds under `key`, without what saving it added. Fails if it is not usable text.
absl::StatusOr<std::string> TypedValue(std::string_view secret, std::string_view key,
                                       std::string_view saved);

absl::StatusOr<admin::v1::Location> ResolveLocation(const model::S3& s3, const Store& store);
absl::StatusOr<admin::v1::ArchiveSource> ResolveArchive(const model::FromArchive& archive,
                                                        const Store& store);
absl::StatusOr<admin::v1::EtcdSource> ResolveEtcd(const model::FromEtcd& etcd, const Store& store);

// All of the request but the founder and the survivor.
absl::StatusOr<admin::v1::RefoundRequest> ResolveSources(const model::RestoreSeed& step,
                                                         const Store& store);

}  // namespace quorate::reconcile
