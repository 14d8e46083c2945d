#include "member/common/rpc/router.h"

#include <set>

#include "member/common/rpc/gateway_paths.h"

namespace quorate::rpc {

Router::Router() {
  for (const GatewayRoute& route : kGatewayRoutes) AddGatewayPath(route.path, route.grpc_path);
}

void Router::Add(const Method& method) { grpc_.emplace(method.grpc_path, method); }

void Router::AddGatewayPath(std::string_view path, std::string_view grpc_path) {
  gateway_.emplace(std::string(path), std::string(grpc_path));
}

const Router::Method* Router::FindGrpc(std::string_view path) const {
  const auto found = grpc_.find(AbslView(path));
  return found == grpc_.end() ? nullptr : &found->second;
}

const Router::Method* Router::FindGateway(std::string_view path) const {
  const auto found = gateway_.find(AbslView(path));
  return found == gateway_.end() ? nullptr : FindGrpc(found->second);
}

std::vector<std::string> Router::Services() const {
  std::set<std::string> names;
  for (const auto& [path, method] : grpc_) names.insert(path.substr(1, path.rfind('/') - 1));
  return {names.begin(), names.end()};
}

}  // namespace quorate::rpc
