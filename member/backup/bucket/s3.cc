#include "member/backup/bucket/s3.h"

#include <algorithm>

#include "member/backup/bucket/remote_bucket.h"
#include "member/backup/bucket/s3_client.h"
#include "member/backup/bucket/s3_xml.h"
#include "member/common/base/quote.h"

namespace quorate::bucket {
namespace {

using admin::v1::Location;

constexpr size_t kMaxKeysPerDelete = 1000;

absl::Status CheckEncryption(const Location& location) {
  const std::string& algorithm = location.sse_algorithm();
  const bool kms = algorithm == "aws:kms" || algorithm == "aws:kms:dsse";
  if (!kms && !algorithm.empty() && algorithm != "AES256") {
    return absl::InvalidArgumentError(fmt::format(
        "{} is no kind of server-side encryption; write AES256, aws:kms or aws:kms:dsse",
        Quoted(algorithm)));
  }
  const std::string& key = location.sse_kms_key_id();
  if (key.empty() || (kms && FitsInHeader(key))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a KMS key must be one line of text, and needs the encryption aws:kms or aws:kms:dsse");
}

// Only the request that starts an object may have these.
std::vector<std::string> EncryptionHeaders(const Location& location) {
  std::vector<std::string> headers;
  if (!location.sse_algorithm().empty()) {
    headers.push_back("x-amz-server-side-encryption: " + location.sse_algorithm());
  }
  if (!location.sse_kms_key_id().empty()) {
    headers.push_back("x-amz-server-side-encryption-aws-kms-key-id: " + location.sse_kms_key_id());
  }
  return headers;
}

class S3Upload final : public PartedUpload {
 public:
  S3Upload(const std::shared_ptr<Client>& client, std::string key)
      : PartedUpload(client, std::move(key)),
        encryption_(EncryptionHeaders(client->options().location)) {}

  // Aborts an unfinished upload. Otherwise the bucket would keep the parts, and charge for them.
  ~S3Upload() override {
    if (id_.empty()) return;
    Send({.method = "DELETE", .query = {{"uploadId", id_}}, .is_cleanup = true}).IgnoreError();
  }

 private:
  absl::Status SendWhole(std::string_view bytes) override {
    return SendForTag({.method = "PUT", .headers = encryption_, .body = bytes}).status();
  }

  absl::Status SendPart(size_t number, std::string_view bytes) override {
    if (number == 1) {
      QUORATE_ASSIGN_OR_RETURN(
          const HttpResponse response,
          Send({.method = "POST", .query = {{"uploads", ""}}, .headers = encryption_}));
      QUORATE_ASSIGN_OR_RETURN(id_,
                               XmlTextAt(response.body, "InitiateMultipartUploadResult/UploadId"));
    }
    const Request request{.method = "PUT",
                          .query = {{"partNumber", std::to_string(number)}, {"uploadId", id_}},
                          .body = bytes};
    QUORATE_ASSIGN_OR_RETURN(tags_.emplace_back(), SendForTag(request));
    return absl::OkStatus();
  }

  absl::Status Complete() override {
    const std::string parts = CompleteUploadXml(tags_);
    Request request{.method = "POST", .query = {{"uploadId", id_}}, .body = parts};
    // S3 sends 200 before it starts the work, so only the body tells that it succeeded.
    request.check = [](const HttpResponse& response) {
      if (XmlTextAt(response.body, "CompleteMultipartUploadResult/ETag").ok())
        return absl::OkStatus();
      return absl::UnavailableError("the upload's completion was not confirmed");
    };
    QUORATE_RETURN_IF_ERROR(Send(request).status());
    id_.clear();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> SendForTag(const Request& request) {
    QUORATE_ASSIGN_OR_RETURN(const HttpResponse response, Send(request));
    if (response.Header("etag").empty()) return UnexpectedResponse("ETag");
    return response.Header("etag");
  }

  const std::vector<std::string> encryption_;
  // The id of the multipart upload, while there is one.
  std::string id_;
  std::vector<std::string> tags_;
};

class S3Bucket final : public RemoteBucket {
 public:
  using RemoteBucket::RemoteBucket;

  std::unique_ptr<Upload> Put(const std::string& key) override {
    return std::make_unique<S3Upload>(client(), key);
  }

  absl::Status Delete(const std::vector<std::string>& keys) override {
    // Batch deletion is recent in Google Cloud Storage, and some servers for S3 lack it.
    const bool singly = client()->options().location.kind() == Location::GCS;
    for (size_t done = 0; done < keys.size(); done += kMaxKeysPerDelete) {
      const auto batch =
          std::span(keys).subspan(done, std::min(kMaxKeysPerDelete, keys.size() - done));
      absl::Status status = singly ? absl::UnimplementedError("") : DeleteTogether(batch);
      if (absl::IsUnimplemented(status)) status = DeleteSingly(batch);
      QUORATE_RETURN_IF_ERROR(client()->Explain("delete from", "", status));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<ListPage> ReadPage(const PageQuery& query) override {
    Request request{.method = "GET", .query = {{"list-type", "2"}, {"prefix", query.start}}};
    if (!query.after.empty() && query.token.empty()) request.query["start-after"] = query.after;
    if (query.folders) request.query["delimiter"] = "/";
    if (!query.token.empty()) request.query["continuation-token"] = query.token;
    QUORATE_ASSIGN_OR_RETURN(const HttpResponse response, client()->Send(request));
    return ParseListPage(response.body);
  }

  absl::Status DeleteTogether(std::span<const std::string> keys) {
    const std::string body = DeleteRequestXml(prefix(), keys);
    Request request{.method = "POST", .query = {{"delete", ""}}, .body = body, .needs_md5 = true};
    request.check = [](const HttpResponse& response) { return ErrorInDeleteResult(response.body); };
    return client()->Send(request).status();
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Bucket>> OpenS3(Options options) {
  QUORATE_RETURN_IF_ERROR(CheckEncryption(options.location));
  std::string region = GetEnv("AWS_REGION");
  if (region.empty()) region = GetEnv("AWS_DEFAULT_REGION");
  QUORATE_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Of(options.location, region));
  return std::make_unique<S3Bucket>(
      std::make_shared<S3Client>(std::move(options), std::move(endpoint)));
}

absl::StatusOr<std::unique_ptr<Bucket>> OpenGcs(Options options) {
  Location& location = options.location;
  if (location.endpoint().empty()) location.set_endpoint("https://storage.googleapis.com");
  location.set_path_style(true);
  QUORATE_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Of(location, "auto"));
  return std::make_unique<S3Bucket>(
      std::make_shared<GcsClient>(std::move(options), std::move(endpoint)));
}

}  // namespace quorate::bucket
