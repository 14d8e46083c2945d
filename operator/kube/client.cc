#include "operator/kube/client.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "operator/kube/call.h"

namespace quorate::kube {
namespace {

constexpr const char* kJson = "application/json";
constexpr const char* kApplyPatch = "application/apply-patch+yaml";
constexpr const char* kMergePatch = "application/merge-patch+json";

// Encoding is not enough: the server decodes a path before it splits it, so a slash would reach
// another resource. An empty name would reach the whole collection.
absl::StatusOr<std::string> Segment(const std::string& name) {
  if (name.empty() || name == "." || name == ".." || name.find_first_of("/%") != name.npos) {
    return absl::InvalidArgumentError(fmt::format(
        R"("{}" cannot name a Kubernetes object: a name is not empty, "." or "..", and has no / or %)",
        name));
  }
  return "/" + PercentEncode(name);
}

absl::StatusOr<std::string> CollectionPath(const Kind& kind, const std::string& ns) {
  std::string path =
      fmt::format("/{}/{}", kind.api_version == "v1" ? "api" : "apis", kind.api_version);
  if (!ns.empty()) {
    QUORATE_ASSIGN_OR_RETURN(const std::string segment, Segment(ns));
    path += "/namespaces" + segment;
  }
  return fmt::format("{}/{}", path, kind.plural);
}

absl::StatusOr<std::string> ObjectPath(const Kind& kind, const Key& key) {
  QUORATE_ASSIGN_OR_RETURN(const std::string collection, CollectionPath(kind, key.ns));
  QUORATE_ASSIGN_OR_RETURN(const std::string segment, Segment(key.name));
  return collection + segment;
}

// Empty if `value` is.
std::string Parameter(std::string_view name, const std::string& value) {
  return value.empty() ? "" : fmt::format("&{}={}", name, PercentEncode(value));
}

Json WithType(const Kind& kind, Json object) {
  object["apiVersion"] = kind.api_version;
  object["kind"] = kind.name;
  return object;
}

absl::StatusOr<std::string> Serialize(const Json& body) {
  try {
    return body.dump();
  } catch (const Json::type_error& error) {
    return absl::InvalidArgumentError(
        fmt::format("an object's text must be UTF-8: {}", error.what()));
  }
}

Json ParseOrDiscard(std::string_view text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

absl::StatusOr<Json> CallForObject(Http& http, const ClientOptions& options,
                                   const HttpRequest& request) {
  QUORATE_ASSIGN_OR_RETURN(const std::string body, Call(http, options, request));
  Json object = ParseOrDiscard(body);
  if (object.is_object()) return object;
  return absl::Status(
      request.method == "GET" ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnknown,
      fmt::format("{} {}: the answer is not a JSON object; is this a Kubernetes API server?",
                  request.method, request.target));
}

// A response without "items" must not be mistaken for an empty list.
bool IsPage(const Json& page) {
  return !VersionOf(page).empty() && page.contains("items") &&
         (page["items"].is_array() || page["items"].is_null()) &&
         std::ranges::all_of(page["items"], &Json::is_object);
}

std::optional<WatchEventType> ParseEventType(const std::string& type) {
  if (type == "ADDED") return WatchEventType::kAdded;
  if (type == "MODIFIED") return WatchEventType::kModified;
  if (type == "DELETED") return WatchEventType::kDeleted;
  if (type == "BOOKMARK") return WatchEventType::kBookmark;
  return std::nullopt;
}

absl::Status DeliverEvent(std::string_view line,
                          const std::function<void(WatchEventType, Json)>& on_event) {
  Json event = ParseOrDiscard(line);
  const std::string type = TextAt(event, "/type");
  if (type == "ERROR") return ErrorOf(event["object"]);
  const std::optional<WatchEventType> event_type = ParseEventType(type);
  if (!event_type || VersionOf(event["object"]).empty()) {
    return absl::OutOfRangeError("the watch holds a line that is not an event; list again");
  }
  on_event(*event_type, std::move(event["object"]));
  return absl::OkStatus();
}

}  // namespace

Client::Client(std::shared_ptr<Http> http, ClientOptions options)
    : http_(std::move(http)), options_(std::move(options)) {}

Client Client::Until(std::stop_token stop) const {
  Client client = *this;
  client.options_.stop = std::move(stop);
  return client;
}

absl::StatusOr<Json> Client::Get(const Kind& kind, const Key& key) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, ObjectPath(kind, key));
  return CallForObject(*http_, options_, {.method = "GET", .target = path});
}

absl::StatusOr<std::string> Client::GetText(const std::string& target) const {
  return Call(*http_, options_, {.method = "GET", .target = target});
}

absl::StatusOr<Listing> Client::List(const Kind& kind, const Selection& selection,
                                     const std::function<void(Json&)>& trim) const {
  for (int tries = 1;; ++tries) {
    absl::StatusOr<Listing> listing = ListPages(kind, selection, trim);
    if (kind.add_on && absl::IsNotFound(listing.status())) return Listing();
    if (!absl::IsOutOfRange(listing.status()) || tries >= options_.tries) return listing;
  }
}

absl::StatusOr<Listing> Client::ListPages(const Kind& kind, const Selection& selection,
                                          const std::function<void(Json&)>& trim) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, CollectionPath(kind, selection.ns));
  const std::string query = fmt::format("{}?limit={}{}", path, options_.page_size,
                                        Parameter("labelSelector", selection.labels));
  Listing listing;
  std::string next;
  do {
    const HttpRequest request{.method = "GET", .target = query + Parameter("continue", next)};
    QUORATE_ASSIGN_OR_RETURN(Json page, CallForObject(*http_, options_, request));
    if (!IsPage(page)) {
      return absl::UnavailableError(fmt::format("GET {}: the answer is not a list", path));
    }
    for (Json& item : page["items"]) {
      // The server omits apiVersion and kind from the items of most lists, but not from watch
      // events.
      Json object = WithType(kind, std::move(item));
      if (trim) trim(object);
      listing.items.push_back(std::make_shared<const Json>(std::move(object)));
    }
    listing.version = VersionOf(page);
    next = TextAt(page, "/metadata/continue");
  } while (!next.empty());
  return listing;
}

absl::Status Client::Watch(const Kind& kind, const Selection& selection, const std::string& version,
                           const std::function<void(WatchEventType, Json)>& on_event) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, CollectionPath(kind, selection.ns));
  ClientOptions once = options_;
  once.tries = 1;  // A retry would report events twice.
  once.timeout += options_.watch_length;
  HttpRequest request{
      .method = "GET",
      .target = fmt::format("{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}{}{}", path,
                            options_.watch_length.count(), Parameter("resourceVersion", version),
                            Parameter("labelSelector", selection.labels)),
      .on_line = [&](std::string_view line) { return DeliverEvent(line, on_event); }};
  return Call(*http_, once, std::move(request)).status();
}

absl::StatusOr<Json> Client::Create(const Kind& kind, const Json& object) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, CollectionPath(kind, KeyOf(object).ns));
  return Write("POST", path, kJson, WithType(kind, object));
}

absl::StatusOr<Json> Client::Update(const Kind& kind, const Json& object) const {
  return Replace(kind, object, "");
}

absl::StatusOr<Json> Client::UpdateStatus(const Kind& kind, const Json& object) const {
  return Replace(kind, object, "/status");
}

absl::StatusOr<Json> Client::Replace(const Kind& kind, const Json& object,
                                     const std::string& subresource) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, ObjectPath(kind, KeyOf(object)));
  // Without a resourceVersion, the server overwrites most kinds unconditionally.
  if (VersionOf(object).empty()) {
    return absl::InvalidArgumentError(
        fmt::format("PUT {}: the object has no resourceVersion; read it first", path));
  }
  return Write("PUT", path + subresource, kJson, WithType(kind, object));
}

absl::StatusOr<Json> Client::Apply(const Kind& kind, const Json& object) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, ObjectPath(kind, KeyOf(object)));
  return Write("PATCH", path, kApplyPatch, WithType(kind, object), "&force=true");
}

absl::StatusOr<Json> Client::Patch(const Kind& kind, const Key& key, const Json& patch) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, ObjectPath(kind, key));
  return Write("PATCH", path, kMergePatch, patch);
}

absl::Status Client::Delete(const Kind& kind, const Key& key, const std::string& uid) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string path, ObjectPath(kind, key));
  if (uid.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("DELETE {}: no UID; read the object first", path));
  }
  Json body = {{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  body["preconditions"]["uid"] = uid;
  QUORATE_ASSIGN_OR_RETURN(const std::string text, Serialize(body));
  return Call(*http_, options_, {"DELETE", path, kJson, text}).status();
}

absl::StatusOr<Json> Client::Write(const char* method, const std::string& path,
                                   const char* content_type, const Json& body,
                                   const char* parameters) const {
  QUORATE_ASSIGN_OR_RETURN(const std::string text, Serialize(body));
  const std::string target =
      fmt::format("{}?fieldManager={}{}", path, PercentEncode(options_.field_manager), parameters);
  return CallForObject(*http_, options_, {method, target, content_type, text});
}

}  // namespace quorate::kube
