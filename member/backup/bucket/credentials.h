// What the credentials of all providers have in common.
#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "member/backup/bucket/http.h"
#include "member/backup/bucket/open.h"

namespace quorate::bucket {

// These three leave out a byte order mark and surrounding white space.
std::string Trimmed(std::string_view text);
absl::StatusOr<std::string> ReadTrimmed(const std::string& path);
// Empty if the variable is not set.
std::string GetEnv(const char* name);

// A line break would allow header injection.
bool FitsInHeader(std::string_view text);

// The file `name` if there is a folder of credentials, or else `given`, or else the variable
// `name`. Only the last two may be empty.
absl::StatusOr<std::string> FindCredential(const Options& options, const char* name,
                                           const std::string& given);

template <typename Value>
struct Issued {
  Value value;
  WallTime expiry;
};

// Names the issuer in an error.
template <typename Value>
absl::StatusOr<Value> WithIssuer(const std::string& url, absl::StatusOr<Value> issued) {
  if (issued.ok()) return issued;
  return absl::Status(issued.status().code(), fmt::format("cannot get credentials from {}: {}", url,
                                                          Message(issued.status())));
}

// Keeps a credential that expires, and renews it in time. Thread-safe.
template <typename Value>
class Renewed {
 public:
  // It gets a request that has only its timeouts and its CAs.
  using Fetch = std::function<absl::StatusOr<Issued<Value>>(HttpRequest)>;

  absl::StatusOr<Value> Get(const Fetch& fetch, const HttpRequest& model) {
    const std::lock_guard lock(mutex_);
    const WallTime now = WallTime::clock::now();
    if (issued_ && now < renewal_) return issued_->value;
    const bool valid = issued_ && now < issued_->expiry;
    absl::StatusOr<Issued<Value>> fresh =
        fetch({.ca_pem = model.ca_pem,
               .deadline = valid ? Instant::clock::now() + kRenewalTimeout : model.deadline,
               .timeout = model.timeout,
               .stop = model.stop});
    if (fresh.ok()) {
      issued_ = *std::move(fresh);
    } else if (!valid) {
      return fresh.status();
    }
    renewal_ = issued_->expiry - std::min<Duration>((issued_->expiry - now) / 2, kRenewalLead);
    return issued_->value;
  }

  // Returns whether there was a credential.
  bool Drop() {
    const std::lock_guard lock(mutex_);
    return std::exchange(issued_, std::nullopt).has_value();
  }

 private:
  static constexpr std::chrono::minutes kRenewalLead{5};
  // While the old credential is still valid, a renewal may delay a request at most this long.
  static constexpr std::chrono::seconds kRenewalTimeout{2};

  std::mutex mutex_;
  std::optional<Issued<Value>> issued_;
  WallTime renewal_;
};

}  // namespace quorate::bucket
