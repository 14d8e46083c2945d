#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "operator/kube/client.h"
#include "operator/kube/config.h"
#include "tests/fakes/api_server/https.h"
#include "tests/fakes/api_server/objects.h"
#include "tests/support/temp_dir.h"

namespace quorate::api_server {

// A stand-in for the Kubernetes API server, on loopback with real TLS and a bearer token. It has no
// controllers: nothing schedules a pod or collects garbage. Any thread may use it.
class ApiServer {
 public:
  // Responds in the server's place, or returns nothing to let the request through. It runs on the
  // connection's thread and may call the server.
  using Interceptor = std::function<std::optional<Response>(const Request&)>;

  // `certified_for` is the IP address in its certificate; it listens on 127.0.0.1 regardless.
  explicit ApiServer(const std::string& certified_for = "127.0.0.1");
  ~ApiServer();

  kube::Config config() const;
  kube::Client NewClient(kube::ClientOptions options = {}) const;

  // Replaces the interceptor; null removes it.
  void Intercept(Interceptor interceptor);

  // Carries out anything but a watch, as if it had not been intercepted.
  Response Serve(const Request& request);

  // All requests that have arrived, oldest first.
  std::vector<Request> Requests() const;

  // Replaces the token file as the kubelet does, and refuses the old token from now on.
  void RotateToken();

  // Forgets history, so that watches and pages from older versions get 410.
  void Compact();

  // Closes each open watch's connection, without another byte.
  void CutWatches();

  // Sends a bookmark on each open watch that allows them.
  void SendBookmarks();

 private:
  bool Handle(const Request& request, Connection& connection);
  bool Watch(const Request& request, Connection& connection, int cuts, int bookmarks);

  const TempDir dir_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Objects objects_;
  Interceptor interceptor_;
  std::vector<Request> requests_;
  std::string token_;
  int cuts_ = 0;
  int bookmarks_ = 0;
  bool stopping_ = false;

  Listener listener_;
};

}  // namespace quorate::api_server
