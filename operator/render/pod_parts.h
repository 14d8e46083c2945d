// What the pods of members and of proxies have in common.
#pragma once

#include <string>
#include <vector>

#include "operator/render/labels.h"

namespace quorate::render {

// A pod spec with spec.podTemplate applied, and no containers or volumes yet.
Json BasePodSpec(const model::Cluster& cluster);
// Prefers a zone and a node without the pods that the label selector `others` matches.
void PreferApart(const Json& others, Json& pod_spec);

// Adds the podTemplate's annotations, and those of its labels that `metadata` lacks.
void AddTemplateMetadata(const model::Cluster& cluster, Json& metadata);

// A container that has probes, mounts TlsVolume, and passes the restricted Pod Security level.
// `resources` is JSON. If it sets no memory, the container requests `default_memory`.
Json BaseContainer(const char* name, const std::string& image, const std::string& resources,
                   const char* default_memory);
void AddTemplateEnv(const model::Cluster& cluster, Json& container);
Json ContainerPort(const char* name, int port);
// Escapes the arguments, so that the program receives them unchanged.
void AddArguments(const std::vector<std::string>& arguments, Json& container);

Json TlsVolume(const std::string& secret);
// A flag that names a file of that volume.
std::string FileFlag(const char* flag, const char* file);

}  // namespace quorate::render
