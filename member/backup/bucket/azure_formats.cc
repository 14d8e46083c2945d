#include "member/backup/bucket/azure_formats.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include "member/common/base/hmac.h"

namespace quorate::bucket {
namespace {

constexpr const char* kSignedHeaders[] = {"content-encoding",
                                          "content-language",
                                          "content-length",
                                          "content-md5",
                                          "content-type",
                                          "date",
                                          "if-modified-since",
                                          "if-match",
                                          "if-none-match",
                                          "if-unmodified-since",
                                          "range"};

std::string_view PathOf(std::string_view url) {
  url = url.substr(0, url.find('?'));
  return url.substr(url.find('/', url.find("//") + 2));
}

std::string TextToSign(const HttpRequest& request, const std::map<std::string, std::string>& query,
                       std::string_view account) {
  std::map<std::string, std::string> headers;
  for (const std::string& line : request.headers) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    headers[absl::AsciiStrToLower(parts.first)] = parts.second;
  }
  if (!request.body.empty()) headers["content-length"] = std::to_string(request.body.size());

  std::string text = request.method + "\n";
  for (const char* name : kSignedHeaders) text += headers[name] + "\n";
  for (const auto& [name, value] : headers) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += fmt::format("/{}{}", account, PathOf(request.url));
  std::map<std::string, std::string> lowered;
  for (const auto& [name, value] : query) lowered[absl::AsciiStrToLower(name)] = value;
  for (const auto& [name, value] : lowered) text += fmt::format("\n{}:{}", name, value);
  return text;
}

}  // namespace

absl::StatusOr<ListPage> ParseBlobPage(std::string_view xml) {
  const pugi::xml_document document = ParseXml(xml);
  const pugi::xml_node result = document.child("EnumerationResults");
  if (!result) return UnexpectedResponse("EnumerationResults");
  ListPage page{.next = result.child_value("NextMarker")};
  for (const pugi::xml_node blob : result.child("Blobs").children("Blob")) {
    const pugi::xml_node properties = blob.child("Properties");
    // An account with a hierarchical namespace lists its folders as blobs.
    if (std::string_view(properties.child_value("ResourceType")) == "directory") continue;
    absl::Time stored = absl::UnixEpoch();
    absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", properties.child_value("Last-Modified"), &stored,
                    nullptr);
    page.objects.push_back({blob.child_value("Name"),
                            properties.child("Content-Length").text().as_ullong(),
                            static_cast<uint64_t>(absl::ToUnixMillis(stored))});
  }
  for (const pugi::xml_node folder : result.child("Blobs").children("BlobPrefix")) {
    page.folders.emplace_back(folder.child_value("Name"));
  }
  return page;
}

std::string BlockListXml(const std::vector<std::string>& ids) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("BlockList");
  for (const std::string& id : ids) list.append_child("Latest").text() = id.c_str();
  return XmlText(document);
}

std::string SharedKeyHeader(const HttpRequest& request,
                            const std::map<std::string, std::string>& query,
                            std::string_view account, std::string_view key) {
  const std::string signature = HmacSha256(key, TextToSign(request, query, account));
  return fmt::format("Authorization: SharedKey {}:{}", account, absl::Base64Escape(signature));
}

}  // namespace quorate::bucket
