// The request line and the headers of an HTTP/1 request. No I/O.
//
// It accepts what Go's net/http accepts, so that whatever talks to etcd can talk to us. The
// exception is a request whose end a proxy in front of us could see in another place.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace quorate::net {

struct RequestHead {
  // The bytes of the head, including the empty line.
  size_t size = 0;
  std::string method;
  // The path and the query, or "*". The path is empty if the target has none.
  std::string target;
  // Empty unless the target names a host, which then counts instead of the Host header.
  std::string authority;
  // The names are in lower case, and folded values are joined.
  std::vector<std::pair<std::string, std::string>> fields;
  bool is_http10 = false;
  // Whether another request may follow on the connection.
  bool keep_alive = false;
  bool expects_continue = false;
  bool wants_websocket = false;
  bool chunked = false;
  // The size of a body that is not chunked.
  uint64_t length = 0;
};

struct IncompleteHead {};

// The connection must be closed after the response.
struct HttpRefusal {
  int status;
  std::string_view cause;
};

// Parses the head at the start of `bytes`, which may take `limit` bytes. The first `seen` bytes
// were passed before, and were incomplete.
std::variant<IncompleteHead, RequestHead, HttpRefusal> ParseRequestHead(std::string_view bytes,
                                                                        size_t limit,
                                                                        size_t seen = 0);

// Whether `line` has the form "name: value", without control characters.
bool IsFieldLine(std::string_view line);

// Appends the status line and the date.
void AppendStatusLine(int status, bool is_http10, std::string& out);
std::string_view ReasonPhrase(int status);

}  // namespace quorate::net
