#include "member/backup/bucket/remote_bucket.h"

#include <algorithm>

namespace quorate::bucket {
namespace {

// S3 accepts up to 10,000 parts of at least 5 MiB. Some S3 servers require all parts but the last
// to have the same size.
constexpr size_t kPartBytes = 8 << 20;
constexpr size_t kMaxParts = 10'000;

// Reads an object, and resumes at the same offset if the connection breaks.
class Download {
 public:
  Download(Client& client, const std::string& key, Sink sink)
      : client_(client), key_(key), sink_(sink) {}

  absl::Status Run() {
    while (true) {
      const uint64_t start = delivered_;
      const auto made_progress = [&] { return delivered_ > start; };
      const absl::Status status = client_.Send(RequestForRest(), made_progress).status();
      QUORATE_RETURN_IF_ERROR(sink_status_);
      if (IsOutage(status) && made_progress()) continue;
      // A new download may succeed, so report this as an outage.
      if (absl::IsAborted(status)) {
        return client_.Explain("read", key_, absl::UnavailableError(status.message()));
      }
      return client_.Explain("read", key_, status);
    }
  }

 private:
  Request RequestForRest() {
    Request request{.method = "GET", .key = key_};
    if (delivered_ > 0) {
      request.headers = {fmt::format("Range: bytes={}-", delivered_), "If-Match: " + tag_};
    }
    request.receive = [this, start = delivered_](const HttpResponse& head, std::string_view piece) {
      if (delivered_ == start) QUORATE_RETURN_IF_ERROR(CheckHead(head));
      delivered_ += piece.size();
      sink_status_ = sink_(piece);
      return sink_status_.ok() ? absl::OkStatus() : absl::CancelledError();
    };
    return request;
  }

  absl::Status CheckHead(const HttpResponse& head) {
    if (delivered_ == 0) tag_ = head.Header("etag");
    if (tag_.empty()) return UnexpectedResponse("ETag");
    const bool continues =
        head.Header("etag") == tag_ &&
        head.Header("content-range").starts_with(fmt::format("bytes {}-", delivered_));
    if (delivered_ == 0 || continues) return absl::OkStatus();
    return absl::AbortedError("the transfer broke, and cannot be resumed; try again");
  }

  Client& client_;
  const std::string& key_;
  const Sink sink_;
  absl::Status sink_status_;
  uint64_t delivered_ = 0;
  std::string tag_;
};

}  // namespace

absl::Status PartedUpload::Write(std::string_view bytes) {
  while (status_.ok() && !bytes.empty()) {
    if (buffer_.size() == kPartBytes) status_ = SendBuffer();
    const std::string_view piece = bytes.substr(0, kPartBytes - buffer_.size());
    buffer_ += piece;
    bytes.remove_prefix(piece.size());
  }
  return client_->Explain("write", key_, status_);
}

absl::Status PartedUpload::Finish() {
  if (status_.ok()) status_ = parts_ == 0 ? SendWhole(buffer_) : SendBuffer();
  if (status_.ok() && parts_ > 0) status_ = Complete();
  return client_->Explain("write", key_, status_);
}

absl::StatusOr<HttpResponse> PartedUpload::Send(Request request) {
  request.key = key_;
  return client_->Send(request);
}

absl::Status PartedUpload::SendBuffer() {
  if (parts_ == kMaxParts) {
    return absl::OutOfRangeError(fmt::format(
        "an object can have at most {} GiB; compact the history", kMaxParts * kPartBytes >> 30));
  }
  QUORATE_RETURN_IF_ERROR(SendPart(++parts_, buffer_));
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status RemoteBucket::Get(const std::string& key, Sink sink) {
  return Download(*client_, key, sink).Run();
}

absl::Status RemoteBucket::List(const std::string& start, const std::string& after, Visitor visit) {
  PageQuery query{.start = prefix() + start};
  // If `after` is less than `start`, it excludes no key, and some S3 servers reject it.
  if (!after.empty() && after >= start) query.after = prefix() + after;
  std::string last;
  bool ordered = true;
  QUORATE_RETURN_IF_ERROR(ReadPages(std::move(query), [&](const ListPage& page) {
    return std::ranges::all_of(page.objects, [&](const ListedObject& object) {
      ordered = std::exchange(last, object.key) < object.key;
      const ListedObject relative{Relative(object.key), object.size, object.stored_ms};
      return ordered && (relative.key <= after || visit(relative));
    });
  }));
  if (ordered) return absl::OkStatus();
  return client_->Explain(
      "list", start,
      absl::FailedPreconditionError("its keys are not in order; use a bucket that sorts them, "
                                    "which S3's directory buckets do not"));
}

absl::StatusOr<std::vector<std::string>> RemoteBucket::Folders() {
  std::vector<std::string> names;
  QUORATE_RETURN_IF_ERROR(
      ReadPages({.start = prefix(), .folders = true}, [&](const ListPage& page) {
        for (const std::string& folder : page.folders) {
          const std::string name = Relative(folder);
          if (name.size() > 1) names.push_back(name.substr(0, name.size() - 1));
        }
        return true;
      }));
  std::ranges::sort(names);
  return names;
}

absl::Status RemoteBucket::DeleteSingly(std::span<const std::string> keys) {
  for (const std::string& key : keys) {
    absl::Status status = client_->Send({.method = "DELETE", .key = key}).status();
    if (!status.ok() && !absl::IsNotFound(status)) return status;
  }
  return absl::OkStatus();
}

std::string RemoteBucket::Relative(const std::string& key) const {
  return key.starts_with(prefix()) ? key.substr(prefix().size()) : "";
}

absl::Status RemoteBucket::ReadPages(PageQuery query,
                                     absl::FunctionRef<bool(const ListPage&)> take) {
  while (true) {
    const absl::StatusOr<ListPage> page = ReadPage(query);
    QUORATE_RETURN_IF_ERROR(client_->Explain("list", Relative(query.start), page.status()));
    if (!take(*page) || page->next.empty()) return absl::OkStatus();
    query.token = page->next;
  }
}

}  // namespace quorate::bucket
