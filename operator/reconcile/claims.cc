#include "operator/reconcile/claims.h"

#include <absl/strings/numbers.h>

#include "operator/model/quantity.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/volumes.h"

namespace quorate::reconcile {
namespace {

using namespace model;

void ReadClaimSize(const Json& json, Surroundings& around, Claim& claim) {
  claim.storage_class = TextAt(json, "/spec/storageClassName");
  const kube::Object found = around.Find(kube::kStorageClass, claim.storage_class);
  claim.expandable = found && At(*found, "/allowVolumeExpansion") == true;
  // Before Kubernetes 1.31 the word was "Failed".
  const std::string growth = TextAt(json, "/status/allocatedResourceStatuses/storage");
  claim.growth_failed = growth.ends_with("Infeasible") || growth.ends_with("Failed");

  claim.requested = Bytes(TextAt(json, "/spec/resources/requests/storage"));
  claim.capacity = Bytes(TextAt(json, "/status/capacity/storage"));
  if (claim.capacity == 0) claim.capacity = claim.requested;
  // The disk has grown. Its file system follows, at the latest when a new pod mounts it.
  if (IsTrue(json, "FileSystemResizePending") && !claim.growth_failed) {
    const int64_t allocated = Bytes(TextAt(json, "/status/allocatedResources/storage"));
    claim.capacity = allocated != 0 ? allocated : claim.requested;
  }
}

}  // namespace

Claim ReadClaim(const Json& json, const Spec& spec, Surroundings& around) {
  const std::string volume_name = TextAt(json, "/spec/volumeName");
  Claim claim{.uid = kube::UidOf(json),
              .cluster_id = ClusterId{ParseHex(Label(json, kClusterIdLabel)).value_or(0)},
              .member_id = MemberId{ParseHex(Label(json, kMemberIdLabel)).value_or(0)},
              .bound = !volume_name.empty(),
              .terminating = IsTerminating(json),
              .outdated = Annotation(json, kSettingsAnnotation) != ClaimSettings(spec),
              .volume_gone = TextAt(json, "/status/phase") == "Lost",
              .retired = Label(json, kRetiredLabel) == "true"};
  if (At(json, "/metadata/labels").contains(kKeptLabel)) {
    claim.kept = Label(json, kKeptLabel).empty() ? "true" : Label(json, kKeptLabel);
  }
  if (At(json, "/metadata/annotations").contains(kBootstrapAnnotation)) {
    claim.bootstrap_source = Annotation(json, kBootstrapAnnotation);
  }
  if (!absl::SimpleAtoi(Label(json, kSlotLabel), &claim.slot)) claim.slot = 0;
  ReadClaimSize(json, around, claim);
  claim.image = Annotation(json, kImageAnnotation);
  if (const kube::Object volume = around.Find(kube::kVolume, volume_name)) {
    claim.local_node = LocalNode(*volume, around);
    claim.zonal = IsZonal(*volume);
  }
  return claim;
}

}  // namespace quorate::reconcile
