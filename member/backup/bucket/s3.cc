#include "member/backup/bucket/s3.h"

#include <algorithm>
#include <span>

#include "member/backup/bucket/s3_client.h"
#include "member/backup/bucket/s3_xml.h"

namespace quorate::bucket {
namespace {

// S3 accepts up to 10,000 parts of at least 5 MiB. Some S3 servers require all parts but the last
// to have the same size.
constexpr size_t kPartBytes = 8 << 20;
constexpr size_t kMaxParts = 10'000;
constexpr size_t kMaxKeysPerDelete = 1000;

class S3Upload final : public Upload {
 public:
  S3Upload(std::shared_ptr<S3Client> client, std::string key)
      : client_(std::move(client)), key_(std::move(key)) {}

  // Aborts an unfinished upload. Otherwise the bucket would keep the parts, and charge for them.
  ~S3Upload() override {
    if (id_.empty()) return;
    client_
        ->Send({.method = "DELETE", .key = key_, .query = {{"uploadId", id_}}, .is_cleanup = true})
        .IgnoreError();
  }

  absl::Status Write(std::string_view bytes) override {
    while (status_.ok() && !bytes.empty()) {
      if (part_.size() == kPartBytes) status_ = SendPart();
      const std::string_view piece = bytes.substr(0, kPartBytes - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
    return client_->Explain("write", key_, status_);
  }

  absl::Status Finish() override {
    if (status_.ok()) status_ = id_.empty() ? SendBuffer({}).status() : Complete();
    return client_->Explain("write", key_, status_);
  }

 private:
  // Returns the ETag.
  absl::StatusOr<std::string> SendBuffer(std::map<std::string, std::string> query) {
    QUORATE_ASSIGN_OR_RETURN(
        const HttpResponse response,
        client_->Send({.method = "PUT", .key = key_, .query = std::move(query), .body = part_}));
    part_.clear();
    if (response.Header("etag").empty()) return UnexpectedResponse("ETag");
    return response.Header("etag");
  }

  absl::Status SendPart() {
    if (tags_.size() == kMaxParts) {
      return absl::OutOfRangeError(fmt::format(
          "an object can have at most {} GiB; compact the history", kMaxParts * kPartBytes >> 30));
    }
    if (id_.empty()) {
      QUORATE_ASSIGN_OR_RETURN(
          const HttpResponse response,
          client_->Send({.method = "POST", .key = key_, .query = {{"uploads", ""}}}));
      QUORATE_ASSIGN_OR_RETURN(id_,
                               XmlTextAt(response.body, "InitiateMultipartUploadResult/UploadId"));
    }
    QUORATE_ASSIGN_OR_RETURN(
        std::string tag,
        SendBuffer({{"partNumber", std::to_string(tags_.size() + 1)}, {"uploadId", id_}}));
    tags_.push_back(std::move(tag));
    return absl::OkStatus();
  }

  absl::Status Complete() {
    QUORATE_RETURN_IF_ERROR(SendPart());
    const std::string parts = CompleteUploadXml(tags_);
    S3Request request{.method = "POST", .key = key_, .query = {{"uploadId", id_}}, .body = parts};
    // S3 sends 200 before it starts the work, so only the body tells that it succeeded.
    request.check = [](const HttpResponse& response) {
      if (XmlTextAt(response.body, "CompleteMultipartUploadResult/ETag").ok())
        return absl::OkStatus();
      return absl::UnavailableError("the upload's completion was not confirmed");
    };
    QUORATE_RETURN_IF_ERROR(client_->Send(request).status());
    id_.clear();
    return absl::OkStatus();
  }

  const std::shared_ptr<S3Client> client_;
  const std::string key_;
  absl::Status status_;
  std::string part_;
  // The id of the multipart upload, while there is one.
  std::string id_;
  std::vector<std::string> tags_;
};

// Reads an object, and resumes at the same offset if the connection breaks.
class Download {
 public:
  Download(S3Client& client, const std::string& key, Sink sink)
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
  S3Request RequestForRest() {
    S3Request request{.method = "GET", .key = key_};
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

  S3Client& client_;
  const std::string& key_;
  const Sink sink_;
  absl::Status sink_status_;
  uint64_t delivered_ = 0;
  std::string tag_;
};

class S3Bucket final : public Bucket {
 public:
  S3Bucket(Options options, Endpoint endpoint)
      : client_(std::make_shared<S3Client>(std::move(options), std::move(endpoint))) {}

  std::string Describe(std::string_view key) const override { return client_->Describe(key); }

  std::unique_ptr<Upload> Put(const std::string& key) override {
    return std::make_unique<S3Upload>(client_, key);
  }

  absl::Status Get(const std::string& key, Sink sink) override {
    return Download(*client_, key, sink).Run();
  }

  absl::Status List(const std::string& start, const std::string& after, Visitor visit) override {
    std::map<std::string, std::string> query;
    // If `after` is less than `start`, it excludes no key, and some S3 servers reject it.
    if (!after.empty() && after >= start) query["start-after"] = prefix() + after;
    std::string last;
    bool ordered = true;
    QUORATE_RETURN_IF_ERROR(ReadPages(start, std::move(query), [&](const ListPage& page) {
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

  absl::StatusOr<std::vector<std::string>> Folders() override {
    std::vector<std::string> names;
    QUORATE_RETURN_IF_ERROR(ReadPages("", {{"delimiter", "/"}}, [&](const ListPage& page) {
      for (const std::string& folder : page.folders) {
        const std::string name = Relative(folder);
        if (name.size() > 1) names.push_back(name.substr(0, name.size() - 1));
      }
      return true;
    }));
    std::ranges::sort(names);
    return names;
  }

  absl::Status Delete(const std::vector<std::string>& keys) override {
    for (size_t done = 0; done < keys.size(); done += kMaxKeysPerDelete) {
      const auto batch =
          std::span(keys).subspan(done, std::min(kMaxKeysPerDelete, keys.size() - done));
      absl::Status status = DeleteTogether(batch);
      // Google Cloud Storage has no batch deletion.
      if (absl::IsUnimplemented(status)) status = DeleteSingly(batch);
      QUORATE_RETURN_IF_ERROR(client_->Explain("delete from", "", status));
    }
    return absl::OkStatus();
  }

 private:
  const std::string& prefix() const { return client_->endpoint().prefix; }

  std::string Relative(const std::string& key) const {
    return key.starts_with(prefix()) ? key.substr(prefix().size()) : "";
  }

  absl::Status ReadPages(const std::string& start, std::map<std::string, std::string> query,
                         absl::FunctionRef<bool(const ListPage&)> take) {
    S3Request request{.method = "GET", .query = std::move(query)};
    request.query["list-type"] = "2";
    request.query["prefix"] = prefix() + start;
    while (true) {
      const absl::StatusOr<HttpResponse> response = client_->Send(request);
      const absl::StatusOr<ListPage> page =
          response.ok() ? ParseListPage(response->body) : response.status();
      QUORATE_RETURN_IF_ERROR(client_->Explain("list", start, page.status()));
      if (!take(*page) || page->next.empty()) return absl::OkStatus();
      request.query["continuation-token"] = page->next;
    }
  }

  absl::Status DeleteTogether(std::span<const std::string> keys) {
    const std::string body = DeleteRequestXml(prefix(), keys);
    S3Request request{.method = "POST", .query = {{"delete", ""}}, .body = body, .needs_md5 = true};
    request.check = [](const HttpResponse& response) { return ErrorInDeleteResult(response.body); };
    return client_->Send(request).status();
  }

  absl::Status DeleteSingly(std::span<const std::string> keys) {
    for (const std::string& key : keys) {
      absl::Status status = client_->Send({.method = "DELETE", .key = key}).status();
      if (!status.ok() && !absl::IsNotFound(status)) return status;
    }
    return absl::OkStatus();
  }

  // An upload may outlive the bucket.
  const std::shared_ptr<S3Client> client_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Bucket>> OpenS3(Options options) {
  std::string region = GetEnv("AWS_REGION");
  if (region.empty()) region = GetEnv("AWS_DEFAULT_REGION");
  QUORATE_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Of(options.location, region));
  return std::make_unique<S3Bucket>(std::move(options), std::move(endpoint));
}

}  // namespace quorate::bucket
