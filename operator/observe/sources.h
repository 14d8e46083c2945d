// Turns the sources that a spec names into what a member needs to read them. The operator itself
// never calls object storage or an etcd. Secrets are read from the API server, and an error names
// the Secret that caused it.
#pragma once

#include "member/common/api/admin.pb.h"
#include "operator/io/object_client.h"
#include "operator/model/step.h"

namespace quorate::observe {

// For a call that makes a member read a source. The member gives up on a bucket or an etcd after 20
// s.
inline constexpr Duration kSourceCallDeadline = std::chrono::seconds(25);

absl::StatusOr<admin::v1::Location> ResolveLocation(const model::Storage& storage,
                                                    const io::ObjectClient& client);
absl::StatusOr<admin::v1::ArchiveSource> ResolveArchive(const model::FromArchive& archive,
                                                        const io::ObjectClient& client);
absl::StatusOr<admin::v1::EtcdSource> ResolveEtcd(const model::FromEtcd& etcd,
                                                  const io::ObjectClient& client);

// Fills in the whole request, except the seed member and the survivor.
absl::StatusOr<admin::v1::RefoundRequest> ResolveSources(const model::RestoreSeed& step,
                                                         const io::ObjectClient& client);

}  // namespace quorate::observe
