#include "tests/fakes/api_server/objects.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

namespace quorate::api_server {
namespace {

using kube::TextAt;
using kube::UidOf;
using kube::VersionOf;

Response Conflict() {
  return Failure(409, "Conflict", "the object has been modified; apply your changes to the latest");
}

bool HasLabels(const Json& object, const std::string& selector) {
  const Json labels = object["metadata"].value("labels", Json::object());
  for (const absl::string_view term : absl::StrSplit(selector, ',', absl::SkipEmpty())) {
    const std::vector<std::string> sides = absl::StrSplit(term, '=');
    if (!labels.contains(sides[0])) return false;
    if (sides.size() > 1 && labels[sides[0]] != sides[1]) return false;
  }
  return true;
}

bool HasFinalizers(const Json& object) {
  return !object["metadata"].value("finalizers", Json()).empty();
}

void DropOmitted(Json& object, const Json& before, const Json& now) {
  for (const auto& [name, value] : before.items()) {
    if (value.is_object() && object.contains(name)) {
      DropOmitted(object[name], value, now.value(name, Json::object()));
    } else if (!now.contains(name)) {
      object.erase(name);
    }
  }
}

void CopyField(const Json& from, Json& to, const char* name) {
  to.erase(name);
  if (from.contains(name)) to[name] = from[name];
}

}  // namespace

Response Failure(int code, const std::string& reason, const std::string& message) {
  const Json status = {{"kind", "Status"}, {"apiVersion", "v1"}, {"status", "Failure"},
                       {"code", code},     {"reason", reason},   {"message", message}};
  return {code, status.dump()};
}

Objects::Address Objects::AddressOf(const Request& request) {
  std::vector<std::string> parts = absl::StrSplit(request.path, '/', absl::SkipEmpty());
  parts.erase(parts.begin(), parts.begin() + (parts[0] == "api" ? 2 : 3));
  std::string ns;
  if (parts.size() > 2 && parts[0] == "namespaces") {
    ns = parts[1];
    parts.erase(parts.begin(), parts.begin() + 2);
  }
  return {parts[0], {ns, parts.size() > 1 ? parts[1] : ""}};
}

bool Objects::Selects(const Request& request, const Address& address, const Json& object) {
  const Address wanted = AddressOf(request);
  return !object.is_null() && address.plural == wanted.plural &&
         (wanted.key.ns.empty() || wanted.key.ns == address.key.ns) &&
         HasLabels(object, request.Query("labelSelector"));
}

std::map<Objects::Address, Json> Objects::At(size_t version) const {
  std::map<Address, Json> objects;
  for (size_t i = 0; i < version; ++i) objects[history_[i].address] = history_[i].after;
  return objects;
}

Json Objects::Current(const Address& address) const {
  for (auto entry = history_.rbegin(); entry != history_.rend(); ++entry) {
    if (entry->address == address) return entry->after;
  }
  return nullptr;
}

Response Objects::Serve(const Request& request) {
  const Address address = AddressOf(request);
  const std::string type = request.Header("content-type");
  if (request.method == "GET" && address.key.name.empty()) return List(request);
  if (request.method == "PATCH" && type == "application/apply-patch+yaml") {
    return Apply(request, address);
  }
  const bool patch = request.method == "PATCH";
  if (request.method != "GET" &&
      type != (patch ? "application/merge-patch+json" : "application/json")) {
    return Failure(415, "UnsupportedMediaType", "unknown format " + type);
  }
  if (request.method == "POST") return Create(address, Json::parse(request.body));

  Json object = Current(address);
  if (object.is_null()) {
    return Failure(404, "NotFound",
                   fmt::format("{} \"{}\" not found", address.plural, address.key.name));
  }
  if (request.method == "GET") return {200, object.dump()};
  const Json body = Json::parse(request.body);
  if (request.method == "DELETE") return Delete(address, body);
  object.merge_patch(body);
  return Update(request, address, patch ? object : body);
}

Response Objects::List(const Request& request) const {
  // A token is "VERSION+OFFSET=": like a real one, it does not survive a query unencoded.
  const std::string token = request.Query("continue");
  const size_t at = token.empty() ? version() : std::stoul(token);
  const size_t offset = token.empty() ? 0 : std::stoul(token.substr(token.find('+')));
  if (TooOld(at)) return Failure(410, "Expired", "the provided continue parameter is too old");

  const size_t limit = std::stoul("0" + request.Query("limit"));
  Json page = {{"metadata", {{"resourceVersion", std::to_string(at)}}}, {"items", Json::array()}};
  size_t seen = 0;
  for (auto& [address, object] : At(at)) {
    if (!Selects(request, address, object) || seen++ < offset) continue;
    if (limit > 0 && page["items"].size() == limit) {
      page["metadata"]["continue"] = fmt::format("{}+{}=", at, offset + limit);
      break;
    }
    object.erase("apiVersion");
    object.erase("kind");
    page["items"].push_back(object);
  }
  return {200, page.dump()};
}

Response Objects::Create(Address address, Json object) {
  address.key.name = TextAt(object, "/metadata/name");
  if (address.key.name.empty()) {
    address.key.name = TextAt(object, "/metadata/generateName") + std::to_string(version());
  }
  if (!Current(address).is_null()) {
    return Failure(409, "AlreadyExists",
                   fmt::format("{} \"{}\" already exists", address.plural, address.key.name));
  }
  object.erase("status");
  object["metadata"]["name"] = address.key.name;
  object["metadata"]["uid"] = fmt::format("uid-{}", version());
  object["metadata"]["generation"] = 1;
  return {201, Commit(address, object).dump()};
}

Response Objects::Apply(const Request& request, const Address& address) {
  const Json applied = Json::parse(request.body);
  const std::string manager = request.Query("fieldManager");
  if (manager.empty() || !applied.contains("apiVersion") || !applied.contains("kind")) {
    return Failure(400, "BadRequest", "apply needs fieldManager, apiVersion and kind");
  }
  const Json before = std::exchange(last_applied_[{address, manager}], applied);
  Json object = Current(address);
  if (object.is_null()) return Create(address, applied);
  DropOmitted(object, before, applied);
  object.merge_patch(applied);
  return Update(request, address, object);
}

Response Objects::Update(const Request& request, const Address& address, Json object) {
  const Json current = Current(address);
  if (!VersionOf(object).empty() && VersionOf(object) != VersionOf(current)) return Conflict();
  if (request.path.ends_with(address.key.name + "/status")) {
    const Json given = std::exchange(object, current);
    CopyField(given, object, "status");
  } else {
    CopyField(current, object, "status");
  }
  for (const char* field : {"uid", "resourceVersion", "generation", "deletionTimestamp"}) {
    CopyField(current["metadata"], object["metadata"], field);
  }
  if (object.value("spec", Json()) != current.value("spec", Json())) {
    object["metadata"]["generation"] = current["metadata"]["generation"].get<int>() + 1;
  }
  if (object == current) return {200, object.dump()};
  if (object["metadata"].contains("deletionTimestamp") && !HasFinalizers(object)) {
    Commit(address, nullptr);
    return {200, object.dump()};
  }
  return {200, Commit(address, object).dump()};
}

Response Objects::Delete(const Address& address, const Json& options) {
  Json object = Current(address);
  const std::string uid = TextAt(options, "/preconditions/uid");
  if (!uid.empty() && uid != UidOf(object)) {
    return Failure(409, "Conflict", "Precondition failed: UID in precondition: " + uid);
  }
  if (!HasFinalizers(object)) {
    Commit(address, nullptr);
    return {200, object.dump()};
  }
  object["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z";
  return {202, Commit(address, object).dump()};
}

Json Objects::Commit(const Address& address, Json object) {
  if (!object.is_null()) object["metadata"]["resourceVersion"] = std::to_string(version() + 1);
  history_.push_back({address, Current(address), object});
  return object;
}

std::string Objects::EventsSince(const Request& watch, size_t after) const {
  std::string lines;
  for (size_t i = after; i < version(); ++i) {
    const Entry& entry = history_[i];
    const bool was = Selects(watch, entry.address, entry.before);
    const bool is = Selects(watch, entry.address, entry.after);
    if (!was && !is) continue;
    Json object = is ? entry.after : entry.before;
    object["metadata"]["resourceVersion"] = std::to_string(i + 1);
    const char* type = !is ? "DELETED" : was ? "MODIFIED" : "ADDED";
    lines += Json{{"type", type}, {"object", object}}.dump() + "\n";
  }
  return lines;
}

}  // namespace quorate::api_server
