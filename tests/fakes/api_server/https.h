// Just enough HTTPS on loopback for a stand-in server, with the means to break it.
#pragma once

#include <openssl/types.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "operator/pki/pki.h"

namespace quorate::api_server {

struct Request {
  std::string method;
  std::string path;  // Decoded, like the query.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string body;

  // Empty if absent.
  std::string Query(const std::string& name) const;
  std::string Header(const std::string& name) const;
};

struct Response {
  enum class End {
    kComplete,
    kCut,      // The connection closes after the body so far.
    kSilence,  // The connection stays open after the body so far, and nothing more comes.
  };

  int code = 0;  // With 0, not even a head is sent.
  std::string body;
  std::map<std::string, std::string> headers;
  End end = End::kComplete;
};

class Connection {
 public:
  explicit Connection(SSL* tls) : tls_(tls) {}

  std::optional<Request> Read();

  // These return whether the connection can go on.
  bool Send(const Response& response);
  bool StartStream(const Response& head);
  bool Stream(const std::string& chunk);  // An empty chunk ends the stream.

 private:
  bool ReadMore();
  bool Write(const std::string& bytes);

  SSL* tls_;
  std::string unread_;
};

// Calls `serve` for each request, on a thread per connection, until it returns false.
class Listener {
 public:
  using Serve = std::function<bool(const Request&, Connection&)>;

  Listener(const pki::KeyPair& identity, Serve serve);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int port() const { return port_; }

 private:
  void Accept();
  void Converse(int socket);

  std::shared_ptr<SSL_CTX> context_;
  Serve serve_;
  int socket_;
  int port_ = 0;
  std::thread acceptor_;
};

}  // namespace quorate::api_server
