#include "member/archive/catalog.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "member/archive/frames.h"
#include "member/base/check.h"

namespace quorate::archive {
namespace {

namespace json = google::protobuf::util;

constexpr size_t kMaxHeadBytes = 64 << 10;

absl::StatusOr<std::vector<Item>> ListItems(objects::Bucket& bucket, const std::string& folder,
                                            const std::string& after) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<objects::Listed> listed, bucket.List(folder, after));
  std::vector<Item> items;
  for (const objects::Listed& object : listed) {
    std::optional<Item> item = ParseItem(object.key);
    if (!item) continue;
    item->size = object.size;
    items.push_back(*std::move(item));
  }
  return items;
}

}  // namespace

absl::StatusOr<std::vector<Line>> ListLines(objects::Bucket& bucket) {
  QUORATE_ASSIGN_OR_RETURN(std::vector<std::string> folders, bucket.Folders());
  std::ranges::sort(folders);
  std::vector<Line> lines;
  for (const std::string& name : folders) {
    const std::optional<ClusterId> cluster = ClusterOfLine(name);
    if (!cluster) continue;
    const absl::StatusOr<api::ArchiveHead> head = ReadHead(bucket, name);
    const absl::Status& read = head.status();
    if (read.ok()) {
      lines.push_back({name, *cluster, head->family(), head->newest()});
    } else if (absl::IsNotFound(read)) {
      lines.push_back({name, *cluster, "", "", MissingObject(bucket, HeadKey(name))});
    } else if (absl::IsDataLoss(read) || absl::IsFailedPrecondition(read)) {
      // It must not stand in the way of other lines.
      lines.push_back({name, *cluster, "", "", read});
    } else {
      return read;
    }
  }
  return lines;
}

absl::StatusOr<Contents> ListContents(objects::Bucket& bucket, const std::string& line,
                                      uint64_t from) {
  Contents contents{line};
  // Changes first: those after a gap are written after their snapshot, and must not be seen
  // without it.
  QUORATE_ASSIGN_OR_RETURN(contents.changes,
                           ListItems(bucket, ChangesFolder(line), ChangesEndingAt(line, from)));
  QUORATE_ASSIGN_OR_RETURN(contents.snapshots, ListItems(bucket, SnapshotsFolder(line), ""));
  return contents;
}

absl::StatusOr<bool> HoldsData(objects::Bucket& bucket, const Line& line) {
  if (!line.newest.empty()) return true;
  QUORATE_ASSIGN_OR_RETURN(const Contents contents, ListContents(bucket, line.name));
  return contents.Furthest() != nullptr;
}

absl::StatusOr<api::ArchiveHead> ReadHead(objects::Bucket& bucket, const std::string& line) {
  const std::string key = HeadKey(line);
  absl::Status malformed = Altered(bucket, key, "it is no line's head");
  std::string text;
  QUORATE_RETURN_IF_ERROR(bucket.Get(key, [&](std::string_view bytes) {
    text.append(bytes);
    return text.size() <= kMaxHeadBytes ? absl::OkStatus() : malformed;
  }));
  api::ArchiveHead head;
  json::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!json::JsonStringToMessage(text, &head, options).ok()) return malformed;
  QUORATE_RETURN_IF_ERROR(CheckFormat(bucket, key, head.format()));
  if (head.family().empty() || (!head.newest().empty() && !ParseItem(head.newest()))) {
    return malformed;
  }
  return head;
}

absl::Status WriteHead(objects::Bucket& bucket, const api::ArchiveMark& mark,
                       const std::string& newest) {
  api::ArchiveHead head;
  head.set_format(kFormat);
  head.set_family(mark.family());
  head.set_newest(newest);
  std::string text;
  QUORATE_CHECK(json::MessageToJsonString(head, &text).ok(), "a head is no JSON: {}", newest);
  const std::unique_ptr<objects::Upload> upload = bucket.Put(HeadKey(mark.timeline()));
  QUORATE_RETURN_IF_ERROR(upload->Write(text + "\n"));
  return upload->Finish();
}

}  // namespace quorate::archive
