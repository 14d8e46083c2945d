#include "member/backup/bucket/azure.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/time/clock.h>

#include "member/backup/bucket/azure_formats.h"
#include "member/backup/bucket/remote_bucket.h"
#include "member/backup/bucket/tokens.h"
#include "member/common/base/random.h"

namespace quorate::bucket {
namespace {

// The first version in which a listing can start in the middle.
constexpr char kVersionHeader[] = "x-ms-version: 2026-02-06";

// Signs with the account's key, or else sends a token of the workload's identity.
class AzureClient final : public Client {
 public:
  using Client::Client;

 private:
  absl::Status Authorize(const Request& request, HttpRequest& http) override {
    http.headers.emplace_back(kVersionHeader);
    http.headers.push_back(
        absl::FormatTime("x-ms-date: %a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()));
    const admin::v1::Location& given = options().location;
    QUORATE_ASSIGN_OR_RETURN(
        const std::string encoded,
        FindCredential(options(), "AZURE_STORAGE_KEY", given.secret_access_key()));
    if (encoded.empty() && !GetEnv("AZURE_FEDERATED_TOKEN_FILE").empty()) {
      return AddToken(token_, std::bind_front(AzureToken, std::ref(http_client())), http);
    }
    if (encoded.empty()) {
      return absl::FailedPreconditionError(
          "there are no credentials; give AZURE_STORAGE_KEY, or use a workload identity");
    }
    std::string key;
    if (!absl::Base64Unescape(encoded, &key)) {
      return absl::FailedPreconditionError(
          "AZURE_STORAGE_KEY is not base64; give the account's key, not a connection string");
    }
    http.headers.push_back(SharedKeyHeader(http, request.query, given.account(), key));
    return absl::OkStatus();
  }

  bool Adapt(const absl::Status& refusal) override {
    return absl::IsUnauthenticated(refusal) && token_.Drop();
  }

  Renewed<std::string> token_;
};

// Azure drops the blocks of an unfinished upload after a week.
class BlobUpload final : public PartedUpload {
 public:
  using PartedUpload::PartedUpload;

 private:
  absl::Status SendWhole(std::string_view bytes) override {
    return Put({.headers = {"x-ms-blob-type: BlockBlob"}, .body = bytes});
  }

  // All ids of a blob must have one length, and no other upload may replace our blocks.
  absl::Status SendPart(size_t number, std::string_view bytes) override {
    ids_.push_back(absl::Base64Escape(fmt::format("{:016x}{:08}", upload_, number)));
    return Put({.query = {{"blockid", ids_.back()}, {"comp", "block"}}, .body = bytes});
  }

  absl::Status Complete() override {
    return Put({.query = {{"comp", "blocklist"}}, .body = BlockListXml(ids_)});
  }

  absl::Status Put(Request request) {
    request.method = "PUT";
    request.needs_md5 = true;
    QUORATE_ASSIGN_OR_RETURN(const HttpResponse response, Send(std::move(request)));
    return response.code == 201 ? absl::OkStatus() : UnexpectedResponse("status 201");
  }

  const uint64_t upload_ = SystemRandom().Next();
  std::vector<std::string> ids_;
};

class BlobContainer final : public RemoteBucket {
 public:
  using RemoteBucket::RemoteBucket;

  std::unique_ptr<Upload> Put(const std::string& key) override {
    return std::make_unique<BlobUpload>(client(), key);
  }

  absl::Status Delete(const std::vector<std::string>& keys) override {
    return client()->Explain("delete from", "", DeleteSingly(keys));
  }

 private:
  absl::StatusOr<ListPage> ReadPage(const PageQuery& query) override {
    Request request{.method = "GET", .query = {{"comp", "list"}, {"restype", "container"}}};
    if (!query.start.empty()) request.query["prefix"] = query.start;
    if (!query.after.empty() && query.after.starts_with(query.start)) {
      request.query["startFrom"] = query.after;
    }
    if (query.folders) request.query["delimiter"] = "/";
    if (!query.token.empty()) request.query["marker"] = query.token;
    QUORATE_ASSIGN_OR_RETURN(const HttpResponse response, client()->Send(request));
    return ParseBlobPage(response.body);
  }
};

bool IsAccountName(const std::string& name) {
  const auto fits = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); };
  return name.size() >= 3 && name.size() <= 24 && std::ranges::all_of(name, fits);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Bucket>> OpenAzure(Options options) {
  admin::v1::Location& location = options.location;
  if (location.account().empty()) location.set_account(GetEnv("AZURE_STORAGE_ACCOUNT"));
  if (!IsAccountName(location.account())) {
    return absl::InvalidArgumentError(
        "the name of the storage account is missing or invalid; give one of 3 to 24 small letters "
        "and digits, with the flag for the account or as AZURE_STORAGE_ACCOUNT");
  }
  if (location.endpoint().empty()) {
    location.set_endpoint(fmt::format("https://{}.blob.core.windows.net", location.account()));
  }
  location.set_path_style(true);
  QUORATE_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Of(location, ""));
  return std::make_unique<BlobContainer>(
      std::make_shared<AzureClient>(std::move(options), std::move(endpoint)));
}

}  // namespace quorate::bucket
