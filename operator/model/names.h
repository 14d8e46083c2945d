// The names of a cluster's objects, and the text form of ids and times.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operator/model/spec.h"
#include "operator/model/state.h"

namespace quorate::model {

inline constexpr char kApiVersion[] = "quorate.io/v1alpha1";
inline constexpr char kClusterKind[] = "QuorateCluster";
inline constexpr char kUserKind[] = "QuorateUser";
inline constexpr char kFinalizer[] = "quorate.io/delete-data";

// An object belongs to a cluster if and only if it has the first two labels.
inline constexpr char kManagerLabel[] = "app.kubernetes.io/managed-by";
inline constexpr char kClusterLabel[] = "quorate.io/cluster";
inline constexpr char kClusterIdLabel[] = "quorate.io/cluster-id";
inline constexpr char kMemberLabel[] = "quorate.io/member";
inline constexpr char kMemberIdLabel[] = "quorate.io/member-id";
inline constexpr char kSlotLabel[] = "quorate.io/slot";
inline constexpr char kPinnedLabel[] = "quorate.io/pinned";
inline constexpr char kRoleLabel[] = "quorate.io/role";
inline constexpr char kProxyLabel[] = "quorate.io/proxy";
inline constexpr char kRetiredLabel[] = "quorate.io/retired";
// The operator never deletes a PVC that has this label, whatever its value.
inline constexpr char kKeptLabel[] = "quorate.io/kept";
inline constexpr char kManager[] = "quorate-operator";

// The values that the operator gives kKeptLabel. The last two are only shown in the status.
inline constexpr char kKeptDiverged[] = "diverged";
inline constexpr char kKeptCorrupt[] = "corrupt";
inline constexpr char kKeptInDoubt[] = "in-doubt";
inline constexpr char kKeptUnexamined[] = "unexamined";
inline constexpr char kKeptForRedundancy[] = "redundancy";

// Where a member's pod mounts its PVC.
inline constexpr char kDataPath[] = "/var/lib/quorate";

inline constexpr char kSettingsAnnotation[] = "quorate.io/settings";
inline constexpr char kAvoidedNodesAnnotation[] = "quorate.io/avoided-nodes";
inline constexpr char kAvoidedZonesAnnotation[] = "quorate.io/avoided-zones";
inline constexpr char kImageAnnotation[] = "quorate.io/image";
inline constexpr char kRequesterAnnotation[] = "quorate.io/requested-by";
inline constexpr char kVolumeBytesAnnotation[] = "quorate.io/volume-bytes";
inline constexpr char kRestartAnnotation[] = "quorate.io/restart-request";
// The keys that came from spec.service.annotations, so that a key can be removed again.
inline constexpr char kOwnKeysAnnotation[] = "quorate.io/annotations";
// The same for the labels and the fields from spec.service, as JSON.
inline constexpr char kOwnFieldsAnnotation[] = "quorate.io/fields";
inline constexpr char kTentativeAnnotation[] = "quorate.io/tentative";
inline constexpr char kBootstrapAnnotation[] = "quorate.io/bootstrap-source";
inline constexpr char kSnapshotPvcAnnotation[] = "quorate.io/snapshot-claim";

inline constexpr char kRestoreLabel[] = "velero.io/restore-name";
inline constexpr char kCordonTaint[] = "node.kubernetes.io/unschedulable";
inline constexpr char kHostLabel[] = "kubernetes.io/hostname";
inline constexpr char kZoneLabel[] = "topology.kubernetes.io/zone";

inline constexpr char kMemberContainer[] = "quorate";

inline constexpr int kClientPort = 2379;
inline constexpr int kPeerPort = 2380;
inline constexpr int kProbePort = 2381;
inline constexpr int kAdminPort = 2382;

inline std::string StateName(const Cluster& cluster) { return cluster.name + "-state"; }
inline std::string PeerServiceName(const Cluster& cluster) { return cluster.name + "-peers"; }
inline std::string RootSecretName(const Cluster& cluster) { return cluster.name + "-root"; }
inline std::string ClientCaName(const Cluster& cluster) { return cluster.name + "-ca"; }
inline std::string PeerCaName(const Cluster& cluster) { return cluster.name + "-peer-ca"; }
inline std::string MemberSecretName(const std::string& member) { return member + "-tls"; }
inline std::string ProxyName(const Cluster& cluster) { return cluster.name + "-proxy"; }

// What a new PVC records, so that State::bootstrap_source can be rebuilt.
std::optional<std::string> BootstrapSource(const Cluster& cluster, const State& state);

// From a time such as "1h30m" or "250ms", or whole days such as "7d".
std::optional<std::chrono::milliseconds> ParseDuration(const std::string& text);

bool IsMemberSecretName(const Cluster& cluster, const std::string& name);
// The name of a member's, root's or a CA's Secret. Labels are not enough, because a copy that
// someone made of such a Secret has them too.
bool IsSecretName(const Cluster& cluster, const std::string& name);

// Also the name of the member's pod and PVC.
std::string MemberName(const Cluster& cluster, int number);
// Zero if `name` is not one that MemberName gives.
int MemberNumber(const Cluster& cluster, std::string_view name);

// Names the user's PVC that pods mount until the snapshot or the archive on it is imported. Empty
// if there is none.
std::string SourcePvc(const Cluster& cluster, const State& state);

// Of spec.service.externalAddress. Empty if there is none.
std::string ExternalUrl(const Spec& spec);

// The command that exports a member's data, in a pod that mounts the member's PVC at kDataPath.
std::string ExportCommand(const std::string& member);

// The label selector for a cluster's objects.
std::string Selector(const Cluster& cluster);

// A cluster's names in DNS, valid from any namespace.
class Addresses {
 public:
  Addresses(const Cluster& cluster, const State& state);

  std::string ServiceHost() const;
  std::string ProxyUrl() const;
  std::string MemberHost(const std::string& member) const;
  std::string ClientUrl(const std::string& member) const;
  // That and the external one, in the order in which a member lists them.
  std::set<std::string> ClientUrls(const std::string& member) const;
  std::string ServiceUrl() const;
  std::string PeerUrl(const std::string& member) const;
  const std::string& client_scheme() const { return client_scheme_; }

 private:
  std::string service_;
  std::string peer_service_;
  std::string suffix_;
  std::string client_scheme_;
  std::string external_url_;
};

// The values of kSettingsAnnotation: digests of the fields that go into a pod, and into a PVC. A
// pod is restarted when its digest changes, so a spec must keep its digest in every version.
std::string PodSettings(const Spec& spec);
std::string PvcSettings(const Spec& spec);

// As etcdctl prints ids.
std::string Hex(uint64_t id);
std::optional<uint64_t> ParseHex(std::string_view text);

// In RFC 3339 and UTC, with a fraction only if there is one.
std::string WriteTime(PreciseTime time);
// From RFC 3339, in any time zone.
std::optional<PreciseTime> ParseTime(const std::string& text);

// Such as "5m" or "1h30m".
std::string FormatDuration(std::chrono::seconds duration);

}  // namespace quorate::model
