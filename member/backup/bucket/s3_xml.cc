#include "member/backup/bucket/s3_xml.h"

#include "member/common/base/quote.h"

namespace quorate::bucket {
namespace {

constexpr const char* kNamespace = "http://s3.amazonaws.com/doc/2006-03-01/";

pugi::xml_node AddRoot(pugi::xml_document& document, const char* name) {
  pugi::xml_node root = document.append_child(name);
  root.append_attribute("xmlns") = kNamespace;
  return root;
}

}  // namespace

absl::StatusOr<ListPage> ParseListPage(std::string_view xml) {
  const pugi::xml_document document = ParseXml(xml);
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!result) return UnexpectedResponse("ListBucketResult");
  ListPage page;
  for (const pugi::xml_node object : result.children("Contents")) {
    absl::Time stored = absl::UnixEpoch();
    absl::ParseTime(absl::RFC3339_full, object.child_value("LastModified"), &stored, nullptr);
    page.objects.push_back({object.child_value("Key"), object.child("Size").text().as_ullong(),
                            static_cast<uint64_t>(absl::ToUnixMillis(stored))});
  }
  for (const pugi::xml_node folder : result.children("CommonPrefixes")) {
    page.folders.emplace_back(folder.child_value("Prefix"));
  }
  if (result.child("IsTruncated").text().as_bool()) {
    page.next = result.child_value("NextContinuationToken");
    if (page.next.empty()) return UnexpectedResponse("NextContinuationToken");
  }
  return page;
}

std::string DeleteRequestXml(const std::string& prefix, std::span<const std::string> keys) {
  pugi::xml_document document;
  pugi::xml_node root = AddRoot(document, "Delete");
  for (const std::string& key : keys) {
    root.append_child("Object").append_child("Key").text() = (prefix + key).c_str();
  }
  root.append_child("Quiet").text() = true;
  return XmlText(document);
}

absl::Status ErrorInDeleteResult(std::string_view xml) {
  const pugi::xml_document document = ParseXml(xml);
  const pugi::xml_node result = document.child("DeleteResult");
  if (!result) return UnexpectedResponse("DeleteResult");
  for (const pugi::xml_node error : result.children("Error")) {
    const absl::Status status = ErrorInElement(200, error);
    if (absl::IsNotFound(status)) continue;
    return {status.code(),
            fmt::format("for {}, {}", Quoted(error.child_value("Key")), Message(status))};
  }
  return absl::OkStatus();
}

std::string CompleteUploadXml(const std::vector<std::string>& tags) {
  pugi::xml_document document;
  pugi::xml_node root = AddRoot(document, "CompleteMultipartUpload");
  for (size_t i = 0; i < tags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("ETag").text() = tags[i].c_str();
    part.append_child("PartNumber").text() = i + 1;
  }
  return XmlText(document);
}

}  // namespace quorate::bucket
