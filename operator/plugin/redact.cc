#include "operator/plugin/redact.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <sstream>

#include "operator/pki/pki.h"
#include "operator/render/objects.h"

namespace quorate::plugin {
namespace {

constexpr std::string_view kRedacted = "REDACTED";

bool IsHarmlessAnnotation(const std::string& key) {
  return key.starts_with("quorate.io/") || key.starts_with("pv.kubernetes.io/") ||
         key.starts_with("volume.kubernetes.io/");
}

bool IsListOfContainers(const std::string& key) {
  const std::string word = absl::AsciiStrToLower(key);
  return word.ends_with("containers") || word.ends_with("containerstatuses");
}

Json Only(const Json& object, std::initializer_list<const char*> keys) {
  Json kept = Json::object();
  for (const char* key : keys) {
    if (object.contains(key)) kept[key] = object[key];
  }
  return kept;
}

Json DescribeValue(const std::string& value) {
  const absl::StatusOr<pki::CertificateInfo> info = pki::Describe(value);
  if (!info.ok()) return kRedacted;
  const auto date = [](std::chrono::sys_seconds time) {
    return absl::FormatTime(absl::FromUnixSeconds(time.time_since_epoch().count()),
                            absl::UTCTimeZone());
  };
  return {{"commonName", info->common_name},
          {"issuer", info->issuer},
          {"dnsNames", info->dns_names},
          {"notBefore", date(info->not_before)},
          {"notAfter", date(info->not_after)}};
}

Json DescribeSecret(const Json& secret) {
  Json description = Only(secret, {"apiVersion", "kind", "metadata", "type"});
  for (const auto& [key, value] : render::ReadSecret(secret)) {
    description["keys"][key] = DescribeValue(value);
  }
  return description;
}

void RedactField(const std::string& key, Json& value) {
  if (key == "volumeAttributes" || key == "options" || key == "httpHeaders") {
    value = kRedacted;
  } else if (key == "annotations" && value.is_object()) {
    for (const auto& [name, text] : value.items()) {
      if (!IsHarmlessAnnotation(name)) text = kRedacted;
    }
  } else if (key == "env" && value.is_array()) {
    for (Json& variable : value) {
      if (variable.contains("value")) variable["value"] = kRedacted;
    }
  } else if (IsListOfContainers(key) && value.is_array()) {
    for (Json& container : value) {
      if (IsOwnContainer(TextAt(container, "/name"))) continue;
      container = Only(container, {"name", "image", "ready", "restartCount"});
    }
  }
}

}  // namespace

bool IsOwnContainer(std::string_view name) {
  return name == "quorate" || name == "proxy" || name == "operator";
}

Json Redacted(Json objects) {
  if (objects.is_object()) {
    if (TextAt(objects, "/kind") == "Secret") objects = DescribeSecret(objects);
    if (objects.contains("involvedObject") && TextAt(objects, "/reason") == "NoSpace") {
      objects["message"] = kRedacted;
    }
    objects.erase("managedFields");
    for (const auto& [key, value] : objects.items()) RedactField(key, value);
  }
  if (objects.is_structured()) {
    for (Json& part : objects) part = Redacted(std::move(part));
  }
  return objects;
}

std::string RedactUrlCredentials(std::string text) {
  constexpr std::string_view kAfterScheme = "://";
  for (size_t at = text.find(kAfterScheme); at != text.npos; at = text.find(kAfterScheme, at)) {
    at += kAfterScheme.size();
    // A password that was never escaped may hold a slash or an @ of its own.
    const std::string_view rest = std::string_view(text).substr(at);
    const size_t login = rest.substr(0, rest.find_first_of(" \t\n\"")).rfind('@');
    if (login != text.npos) text.replace(at, login, kRedacted);
  }
  return text;
}

std::string RedactRequests(const std::string& log) {
  std::istringstream lines(log);
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(R"({"audit":)") != line.npos) continue;
    const size_t phrase = line.find("slow request");
    const size_t user = std::min(line.find(" user=", phrase), line.find(R"(,"user":)", phrase));
    if (user != line.npos) line.replace(user, line.npos, fmt::format(" {}", kRedacted));
    kept += line + "\n";
  }
  return kept;
}

std::string LinesAbout(const std::string& log, const kube::Key& cluster) {
  const std::string own = fmt::format(" cluster={}/{} ", cluster.ns, cluster.name);
  std::istringstream lines(log);
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" cluster=") == line.npos || (line + " ").find(own) != line.npos) {
      kept += line + "\n";
    }
  }
  return kept;
}

}  // namespace quorate::plugin
