#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "operator/kube/kinds.h"
#include "tests/fakes/api_server/https.h"

namespace quorate::api_server {

using kube::Json;

// A failure in the form of a Kubernetes Status.
Response Failure(int code, const std::string& reason, const std::string& message);

// Objects of any kind and their history, under the API's rules for versions, paging, UID
// preconditions, finalizers, generations and the status subresource. There are no schemas or
// defaults, apply treats each list as one value, and a selector is a list of `key` or `key=value`.
class Objects {
 public:
  // Anything but a watch.
  Response Serve(const Request& request);

  // The lines that `watch` gets for the changes after version `after`.
  std::string EventsSince(const Request& watch, size_t after) const;

  size_t version() const { return history_.size(); }

  // Makes every version before the current one too old to watch or page from.
  void Compact() { oldest_ = version(); }
  bool TooOld(size_t version) const { return version < oldest_; }

 private:
  struct Address {
    std::string plural;
    kube::Key key;
    auto operator<=>(const Address&) const = default;
  };
  struct Entry {
    Address address;
    Json before;  // Null if the object did not exist.
    Json after;
  };

  static Address AddressOf(const Request& request);
  static bool Selects(const Request& request, const Address& address, const Json& object);
  std::map<Address, Json> At(size_t version) const;
  Json Current(const Address& address) const;

  Response List(const Request& request) const;
  Response Create(Address address, Json object);
  Response Apply(const Request& request, const Address& address);
  Response Update(const Request& request, const Address& address, Json object);
  Response Delete(const Address& address, const Json& options);
  Json Commit(const Address& address, Json object);

  // Entry i made version i + 1. The first is empty, because version 0 has a meaning of its own.
  std::vector<Entry> history_{1};
  size_t oldest_ = 0;
  std::map<std::pair<Address, std::string>, Json> last_applied_;  // By object and manager.
};

}  // namespace quorate::api_server
