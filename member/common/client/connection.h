// Unary gRPC calls to one member, over mutual TLS. The operator keeps hundreds of connections open,
// so we do not use grpc++'s channels, which take three times the memory.
#pragma once

#include <future>
#include <memory>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::client {

// A method's path and its two protobuf messages. methods.h has the ones in use.
template <typename Request, typename Response>
struct Method {
  const char* path;
};

struct Endpoint {
  std::string address;  // IPv4 or IPv6. It is never resolved through DNS.
  int port = 0;
  std::string name;  // The name that the member's certificate must cover.

  bool operator==(const Endpoint&) const = default;
};

// All in PEM.
struct Credentials {
  std::string ca;
  std::string certificate;
  std::string key;

  auto operator<=>(const Credentials&) const = default;
};

// The thread on which calls finish. One dispatcher serves a whole process, and must outlive its
// connections. The destructor drops the calls in progress without calling their replies.
class Dispatcher {
 public:
  Dispatcher();
  ~Dispatcher();

 private:
  friend class Connection;

  struct State;

  std::unique_ptr<State> state_;
};

// A connection to one member. It connects at the first call, and reconnects at the next call after
// a failure. Any thread may use it, and calls may outlive it. An error either comes from the
// member, or is Unavailable or DeadlineExceeded. After those two, the member may still have
// executed the call.
class Connection {
 public:
  Connection(Dispatcher& dispatcher, const Endpoint& endpoint, const Credentials& credentials);

  // Returns at once. `reply` runs on the dispatcher's thread, and must not block.
  template <typename Request, typename Response>
  void Start(Method<Request, Response> method, const Request& request, Duration deadline,
             std::type_identity_t<Reply<Response>> reply) const {
    Send(method.path, request.SerializeAsString(), deadline,
         [reply = std::move(reply)](absl::StatusOr<std::string> bytes) mutable {
           if (!bytes.ok()) return reply(bytes.status());
           Response response;
           if (!response.ParseFromString(*bytes)) {
             return reply(absl::InternalError("the reply is not a " + response.GetTypeName()));
           }
           reply(std::move(response));
         });
  }

  template <typename Request, typename Response>
  std::future<absl::StatusOr<Response>> Start(Method<Request, Response> method,
                                              const Request& request, Duration deadline) const {
    std::promise<absl::StatusOr<Response>> promise;
    auto result = promise.get_future();
    Start(method, request, deadline,
          [promise = std::move(promise)](absl::StatusOr<Response> response) mutable {
            promise.set_value(std::move(response));
          });
    return result;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<Request, Response> method, const Request& request,
                                Duration deadline) const {
    return Start(method, request, deadline).get();
  }

  // For a method whose types are known only at run time.
  std::future<absl::StatusOr<std::string>> StartEncoded(const char* path,
                                                        const std::string& request,
                                                        Duration deadline) const;

 private:
  void Send(const char* path, const std::string& request, Duration deadline,
            Reply<std::string> reply) const;

  struct Link;
  std::shared_ptr<Link> link_;
};

}  // namespace quorate::client
