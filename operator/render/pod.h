#pragma once

#include "operator/model/step.h"
#include "operator/render/labels.h"

namespace quorate::render {

// The keys of a member's Secret, which are files in its pod. The last three exist only with TLS for
// clients.
inline constexpr char kPeerCaFile[] = "peer-ca.crt";
inline constexpr char kPeerCertificateFile[] = "peer.crt";
inline constexpr char kPeerKeyFile[] = "peer.key";
inline constexpr char kClientCaFile[] = "ca.crt";
inline constexpr char kServerCertificateFile[] = "server.crt";
inline constexpr char kServerKeyFile[] = "server.key";

// A member's pod. It is the same on the first start and on every later start. It has no member
// list, and no instruction to bootstrap or join, so a member with an empty disk can only wait for
// the operator.
Json Pod(const model::Cluster& cluster, const model::State& state, const model::StartPod& start);

}  // namespace quorate::render
