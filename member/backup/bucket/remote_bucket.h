// What all object storage does alike: downloads, listings in pages, and uploads in parts.
#pragma once

#include <span>

#include "member/backup/bucket/client.h"
#include "member/backup/bucket/responses.h"

namespace quorate::bucket {

// Sends a small object in one request, and a large one in parts of equal size.
class PartedUpload : public Upload {
 public:
  PartedUpload(std::shared_ptr<Client> client, std::string key)
      : client_(std::move(client)), key_(std::move(key)) {}

  absl::Status Write(std::string_view bytes) final;
  absl::Status Finish() final;

 protected:
  virtual absl::Status SendWhole(std::string_view bytes) = 0;
  // `number` counts from 1.
  virtual absl::Status SendPart(size_t number, std::string_view bytes) = 0;
  virtual absl::Status Complete() = 0;

  // Sends a request about the object.
  absl::StatusOr<HttpResponse> Send(Request request);

 private:
  absl::Status SendBuffer();

  const std::shared_ptr<Client> client_;
  const std::string key_;
  absl::Status status_;
  std::string buffer_;
  size_t parts_ = 0;
};

class RemoteBucket : public Bucket {
 public:
  explicit RemoteBucket(std::shared_ptr<Client> client) : client_(std::move(client)) {}

  std::string Describe(std::string_view key) const final { return client_->Describe(key); }
  absl::Status Get(const std::string& key, Sink sink) final;
  absl::Status List(const std::string& start, const std::string& after, Visitor visit) final;
  absl::StatusOr<std::vector<std::string>> Folders() final;

 protected:
  // With full keys.
  struct PageQuery {
    std::string start;
    // A hint: the page may also have keys up to this one.
    std::string after;
    bool folders = false;
    std::string token;
  };
  virtual absl::StatusOr<ListPage> ReadPage(const PageQuery& query) = 0;

  absl::Status DeleteSingly(std::span<const std::string> keys);

  // An upload may outlive the bucket.
  const std::shared_ptr<Client>& client() const { return client_; }
  const std::string& prefix() const { return client_->endpoint().prefix; }

 private:
  std::string Relative(const std::string& key) const;
  absl::Status ReadPages(PageQuery query, absl::FunctionRef<bool(const ListPage&)> take);

  const std::shared_ptr<Client> client_;
};

}  // namespace quorate::bucket
