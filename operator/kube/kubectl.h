// Access to the API server from outside a pod. kubectl itself reads the kubeconfig and
// authenticates, so all that works with kubectl works here: merged files, contexts, proxies and
// every kind of credential.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "operator/kube/http.h"
#include "operator/kube/process.h"

namespace quorate::kube {

struct Context {
  std::string name;
  std::string ns;  // "default" if the context names none.
};

struct Kubectl {
  // kubectl's flags, each as one argument, such as "--context=prod".
  std::vector<std::string> flags;

  std::vector<std::string> Command(const std::vector<std::string>& arguments) const;
  absl::StatusOr<Context> CurrentContext(const std::stop_token& stop) const;
};

// Sends requests through one `kubectl proxy`, so that a credential plugin runs only once. The
// proxy's socket is in a folder that no other user can access.
class KubectlProxy final : public Http {
 public:
  // Does not contact the server yet. The calling thread must outlive the proxy.
  static absl::StatusOr<std::shared_ptr<KubectlProxy>> Start(const Kubectl& kubectl,
                                                             const std::stop_token& stop);

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) override;

  // Call it only from the thread that started the proxy.
  bool IsRunning() { return !process_->ExitCode(); }

 private:
  std::string SocketPath() const { return folder_->path() + "/api"; }

  std::unique_ptr<PrivateFolder> folder_;
  std::unique_ptr<Process> process_;
};

}  // namespace quorate::kube
