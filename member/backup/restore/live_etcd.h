#pragma once

#include "member/backup/archive/archive.h"
#include "member/backup/restore/blocking_client.h"

namespace quorate::restore {

// A running etcd, which is only read. Every call blocks, and errors name the endpoint.
class LiveEtcd {
 public:
  // Logs in at the first endpoint that answers a linearizable read.
  static absl::StatusOr<LiveEtcd> Connect(const admin::v1::EtcdSource& source,
                                          const std::stop_token& stop);

  const std::string& endpoint() const { return endpoint_; }
  // The revision at the time of Connect. A later snapshot has at least this revision.
  int64_t revision() const { return revision_; }

  // Whether anything but the end of a lease has changed the keys after `copied`, up to revision().
  absl::StatusOr<bool> WasWrittenAfter(int64_t copied) const;

  // Gives `sink` what `etcdctl snapshot save` would write.
  absl::Status Snapshot(bucket::Sink sink) const;

 private:
  LiveEtcd(std::string endpoint, BlockingClient client)
      : endpoint_(std::move(endpoint)), client_(std::move(client)) {}

  absl::Status LogInAndReadRevision(const admin::v1::EtcdSource& source);
  absl::Status WithContext(const absl::Status& status) const;

  std::string endpoint_;
  BlockingClient client_;
  int64_t revision_ = 0;
};

}  // namespace quorate::restore
