// What the pods of members and of proxies have in common.
#pragma once

#include <string>
#include <vector>

#include "operator/render/labels.h"

namespace quorate::render {

// With the owner's podTemplate, and with no containers or volumes yet.
Json BasePodSpec(const model::Cluster& cluster);
// Asks for a zone and a node without the pods that the label selector `others` matches.
void PreferApart(const Json& others, Json& pod_spec);

// Adds the podTemplate's annotations, and those of its labels that `metadata` lacks.
void AddTemplateMetadata(const model::Cluster& cluster, Json& metadata);

// It has probes, mounts TlsVolume, and passes the restricted level. `resources` is JSON. Where it
// says nothing of memory, the container requests `usual_memory`.
Json BaseContainer(const char* name, const std::string& image, const std::string& resources,
                   const char* usual_memory);
Json ContainerPort(const char* name, int port);
// The program gets each exactly as it is given.
void AddArguments(const std::vector<std::string>& arguments, Json& container);

Json TlsVolume(const std::string& secret);
// A flag that names a file of that volume.
std::string FileFlag(const char* flag, const char* file);

}  // namespace quorate::render
