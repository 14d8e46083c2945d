#include "tests/fakes/api_server/api_server.h"

#include <filesystem>
#include <fstream>

#include "member/common/base/random.h"

namespace quorate::api_server {
namespace {

// Writes the new CA to `dir`/ca.crt.
pki::KeyPair NewIdentity(const std::string& dir, const std::string& address) {
  const WallTime now = SystemClock().Wall();
  const std::chrono::hours lifetime(24);
  const pki::KeyPair authority = pki::NewCa(pki::FitCommonName(dir), now, lifetime).value();
  std::ofstream(dir + "/ca.crt") << authority.certificate;
  const pki::LeafRequest request{
      .common_name = "kube-apiserver", .ip_addresses = {address}, .lifetime = lifetime};
  return pki::Issue(authority, request, now).value();
}

std::string EventLine(const char* type, const Json& object) {
  return Json{{"type", type}, {"object", object}}.dump() + "\n";
}

std::string BookmarkLine(size_t version) {
  return EventLine("BOOKMARK", {{"metadata", {{"resourceVersion", std::to_string(version)}}}});
}

}  // namespace

ApiServer::ApiServer(const std::string& certified_for)
    : listener_(NewIdentity(dir_.path(), certified_for),
                [this](const Request& request, Connection& connection) {
                  return Handle(request, connection);
                }) {
  std::ofstream(dir_.path() + "/namespace") << config().own_namespace;
  RotateToken();
}

ApiServer::~ApiServer() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

kube::Config ApiServer::config() const {
  return {.server = fmt::format("https://127.0.0.1:{}", listener_.port()),
          .ca_file = dir_.path() + "/ca.crt",
          .token_file = dir_.path() + "/token",
          .own_namespace = "quorate-system"};
}

kube::Client ApiServer::NewClient(kube::ClientOptions options) const {
  return kube::Client(kube::Connect(config()).value(), std::move(options));
}

void ApiServer::Intercept(Interceptor interceptor) {
  const std::lock_guard lock(mutex_);
  interceptor_ = std::move(interceptor);
}

Response ApiServer::Serve(const Request& request) {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
  return objects_.Serve(request);
}

std::vector<Request> ApiServer::Requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void ApiServer::RotateToken() {
  const std::lock_guard lock(mutex_);
  token_ = fmt::format("token-{:x}", SystemRandom().Next());
  std::ofstream(dir_.path() + "/next") << token_;
  std::filesystem::rename(dir_.path() + "/next", config().token_file);
}

void ApiServer::Compact() {
  const std::lock_guard lock(mutex_);
  objects_.Compact();
}

void ApiServer::CutWatches() {
  const std::lock_guard lock(mutex_);
  ++cuts_;
  changed_.notify_all();
}

void ApiServer::SendBookmarks() {
  const std::lock_guard lock(mutex_);
  ++bookmarks_;
  changed_.notify_all();
}

bool ApiServer::Handle(const Request& request, Connection& connection) {
  std::unique_lock lock(mutex_);
  requests_.push_back(request);
  const bool known = request.Header("authorization") == "Bearer " + token_;
  const Interceptor interceptor = interceptor_;
  // A watch is open from the moment that Requests() shows it.
  const int cuts = cuts_;
  const int bookmarks = bookmarks_;
  lock.unlock();

  if (!known) return connection.Send(Failure(401, "Unauthorized", "Unauthorized"));
  if (const auto response = interceptor ? interceptor(request) : std::nullopt) {
    return connection.Send(*response);
  }
  if (request.Query("watch") == "true") return Watch(request, connection, cuts, bookmarks);
  return connection.Send(Serve(request));
}

bool ApiServer::Watch(const Request& request, Connection& connection, int cuts, int bookmarks) {
  const Instant end =
      SystemClock().Now() + std::chrono::seconds(std::stoi(request.Query("timeoutSeconds")));
  size_t sent = std::stoul(request.Query("resourceVersion"));
  if (!connection.StartStream({200})) return false;

  std::unique_lock lock(mutex_);
  if (objects_.TooOld(sent)) {
    const Json status = Json::parse(Failure(410, "Expired", "too old resource version").body);
    return connection.Stream(EventLine("ERROR", status)) && connection.Stream("");
  }
  const auto cut = [&] { return stopping_ || cuts_ != cuts; };
  const auto news = [&] { return cut() || objects_.version() > sent || bookmarks_ != bookmarks; };
  while (changed_.wait_until(lock, end, news)) {
    if (cut()) return false;
    std::string lines = objects_.EventsSince(request, sent);
    sent = objects_.version();
    if (bookmarks_ != bookmarks && request.Query("allowWatchBookmarks") == "true") {
      lines += BookmarkLine(sent);
    }
    bookmarks = bookmarks_;
    lock.unlock();
    if (!lines.empty() && !connection.Stream(lines)) return false;
    lock.lock();
  }
  return connection.Stream("");
}

}  // namespace quorate::api_server
