#include "member/service/router.h"

namespace quorate::service {

void Router::Add(std::string_view grpc_path, std::string_view gateway_path, const Method& method) {
  grpc_.emplace(std::string(grpc_path), method);
  if (!gateway_path.empty()) gateway_.emplace(std::string(gateway_path), method);
}

const Router::Method* Router::FindGrpc(std::string_view path) const {
  const auto found = grpc_.find(AbslView(path));
  return found == grpc_.end() ? nullptr : &found->second;
}

const Router::Method* Router::FindGateway(std::string_view path) const {
  const auto found = gateway_.find(AbslView(path));
  return found == gateway_.end() ? nullptr : &found->second;
}

}  // namespace quorate::service
