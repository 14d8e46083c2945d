// The kinds of value that flags take. An error quotes the text and says what to write instead.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "member/common/net/tls.h"
#include "member/common/net/url.h"

namespace quorate::flags {

// Prefixes the error `status` with `source`, which names a flag, a variable or a line.
absl::Status About(std::string_view source, const absl::Status& status);

absl::StatusOr<std::string> Text(std::string_view text);
absl::StatusOr<bool> Switch(std::string_view text);
// Items between commas, without the white space around them.
std::vector<std::string> List(std::string_view text);

// In decimal. For the flags that etcd has too, see go_syntax.h.
absl::StatusOr<int64_t> WholeNumber(std::string_view text, int64_t least, int64_t most);
// As in Go: 0, or numbers with units, such as 1h30m. It is zero or at least a millisecond.
absl::StatusOr<Duration> Period(std::string_view text);
// A GoInteger of `unit`, or a period, that lies between `least` and `most` units.
absl::StatusOr<Duration> PeriodIn(Duration unit, std::string_view text, int64_t least,
                                  int64_t most);
// The position of `text` in `choices`.
absl::StatusOr<size_t> Choice(std::string_view text, const std::vector<std::string_view>& choices);

// Sorted, and each only once.
absl::StatusOr<std::vector<net::Url>> Urls(std::string_view text);
// For URLs that are logged and shown.
absl::StatusOr<std::vector<net::Url>> UrlsWithoutLogin(std::string_view text);

// The maximum number of concurrent calls on a connection. Zero means no limit.
absl::StatusOr<uint32_t> Streams(std::string_view text);
// How long a self-signed certificate is valid. Zero means one year.
absl::StatusOr<int> Years(std::string_view text);
absl::StatusOr<std::string> Ciphers(std::string_view text);
absl::StatusOr<net::TlsVersion> TlsVersion(std::string_view text);
absl::StatusOr<net::TlsVersion> MaxTlsVersion(std::string_view text);

}  // namespace quorate::flags
