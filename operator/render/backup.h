// What backups, standbys, imports and recoveries add to a member's pod.
#pragma once

#include "operator/model/step.h"
#include "operator/render/labels.h"

namespace quorate::render {

// The keys of the Secrets that a spec names.
inline constexpr char kBucketCaKey[] = "ca.crt";
inline constexpr char kEncryptionKey[] = "key";

// The backup schedule that a pod was started with.
inline constexpr char kScheduleAnnotation[] = "quorate.io/backup-schedule";

// Where the seed member mounts the PVC of spec.bootstrap.fromSnapshot.
inline constexpr char kSnapshotPath[] = "/var/lib/quorate-snapshot";

// Adds the flags and mounts of spec.backup. A Secret that is missing does not stop the pod.
void AddBackup(const model::Spec& spec, int64_t volume_bytes, Json& pod);

// The same for spec.follow.
void AddFollow(const model::Spec& spec, Json& pod);

// What a pod needs to read the spec's archives, also while it may not back up.
void AddArchiveAccess(const model::Spec& spec, Json& pod);

// Mounts the PVC that SourcePvc names, if any.
void AddSourcePvc(const model::Cluster& cluster, const model::State& state, Json& pod);

// Changes a member's pod so that it only exports its data, and leaves room for new members.
void MakeRetired(Json& pod);

}  // namespace quorate::render
