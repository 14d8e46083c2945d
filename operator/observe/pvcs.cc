#include "operator/observe/pvcs.h"

#include <absl/strings/numbers.h>

#include "operator/model/quantity.h"
#include "operator/observe/volumes.h"
#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;
using namespace model;

void ReadPvcSize(const Json& json, ClusterScopedLister& lister, Pvc& pvc) {
  pvc.storage_class = TextAt(json, "/spec/storageClassName");
  const kube::Object found = lister.Find(kube::kStorageClass, pvc.storage_class);
  pvc.expandable = found && At(*found, "/allowVolumeExpansion") == true;
  pvc.class_missing = !found && !pvc.bound;
  // Before Kubernetes 1.31 the word was "Failed".
  const std::string growth = TextAt(json, "/status/allocatedResourceStatuses/storage");
  pvc.growth_failed = growth.ends_with("Infeasible") || growth.ends_with("Failed");

  pvc.requested = Bytes(TextAt(json, "/spec/resources/requests/storage"));
  pvc.capacity = Bytes(TextAt(json, "/status/capacity/storage"));
  if (pvc.capacity == 0) pvc.capacity = pvc.requested;
  // The disk has grown. Its file system follows, at the latest when a new pod mounts it.
  if (IsTrue(json, "FileSystemResizePending") && !pvc.growth_failed) {
    const int64_t allocated = Bytes(TextAt(json, "/status/allocatedResources/storage"));
    pvc.capacity = allocated != 0 ? allocated : pvc.requested;
  }
}

}  // namespace

Pvc ReadPvc(const Json& json, const Spec& spec, ClusterScopedLister& lister) {
  const std::string volume_name = TextAt(json, "/spec/volumeName");
  Pvc pvc{.uid = kube::UidOf(json),
          .cluster_id = ClusterId{ParseHex(Label(json, kClusterIdLabel)).value_or(0)},
          .member_id = MemberId{ParseHex(Label(json, kMemberIdLabel)).value_or(0)},
          .bound = !volume_name.empty(),
          .terminating = IsTerminating(json),
          .outdated = Annotation(json, kSettingsAnnotation) != PvcSettings(spec),
          .volume_gone = TextAt(json, "/status/phase") == "Lost",
          .retired = Label(json, kRetiredLabel) == "true"};
  if (At(json, "/metadata/labels").contains(kKeptLabel)) {
    pvc.kept = Label(json, kKeptLabel).empty() ? "true" : Label(json, kKeptLabel);
  }
  if (At(json, "/metadata/annotations").contains(kBootstrapAnnotation)) {
    pvc.bootstrap_source = Annotation(json, kBootstrapAnnotation);
  }
  if (!absl::SimpleAtoi(Label(json, kSlotLabel), &pvc.slot)) pvc.slot = 0;
  ReadPvcSize(json, lister, pvc);
  pvc.image = Annotation(json, kImageAnnotation);
  if (const kube::Object volume = lister.Find(kube::kVolume, volume_name)) {
    pvc.local_node = LocalNode(*volume, lister);
    pvc.zonal = IsZonal(*volume);
  }
  return pvc;
}

}  // namespace quorate::observe
