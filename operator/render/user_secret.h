#pragma once

#include <string>

#include "operator/render/objects.h"

namespace quorate::render {

// A declared user's Secret, without its data. Its owner is the QuorateUser, or the QuorateCluster
// if the user has no resource.
Json UserSecret(const model::Cluster& cluster, const model::State& state,
                const model::DeclaredUser& user);

// The user that this Secret was made for. Empty for any other Secret, and for a copy under another
// name.
std::string UserOfSecret(const Json& secret);

// A merge patch that removes what an earlier template has put on `secret`.
Json WithoutTemplate(const Json& secret);

}  // namespace quorate::render
