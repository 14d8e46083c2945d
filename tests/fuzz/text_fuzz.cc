// Short texts from flags, resources and object storage.
#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <cmath>

#include "member/backup/bucket/azure_formats.h"
#include "member/backup/bucket/endpoint.h"
#include "member/backup/bucket/s3_xml.h"
#include "member/backup/bucket/tokens.h"
#include "member/common/base/quote.h"
#include "member/common/base/schedule.h"
#include "member/common/flags/go_syntax.h"
#include "member/common/flags/values.h"
#include "member/common/net/exchange.h"
#include "operator/model/quantity.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace quorate::fuzz {
namespace {

bool IsVisible(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isgraph); }

// No part of a URL can forge a line, what goes into a header has no space either, and its text
// gives the same URL again.
bool RunUrl(std::string_view input) {
  const auto url = net::Url::Parse(input);
  if (!url.ok()) return false;
  QUORATE_CHECK(std::ranges::none_of(url->text + url->host + url->socket_path, absl::ascii_iscntrl),
                "{}", Quoted(input));
  QUORATE_CHECK(url->Authority().find(' ') == std::string::npos, "{}", Quoted(input));
  QUORATE_CHECK(Must(net::Url::Parse(url->text)) == *url, "{}", Quoted(input));
  return true;
}

Inputs UrlSeeds() {
  return {"http://a-1.example:2379",
          "https://10.0.0.1:1",
          "http://[fd00::1%25a]:65535",
          "HTTP://u:p%41@a:?q#f g",
          "unix://a:1",
          "unixs:///a%20b/c",
          "unix:a"};
}

// The next time is later, and no earlier time is due on the way there.
bool RunSchedule(std::string_view input) {
  const auto schedule = Schedule::Parse(input);
  if (!schedule.ok()) return false;
  const WallTime now{std::chrono::seconds(Choose(input, 0, 4'200'000'000))};
  const WallTime next = schedule->Next(now);
  QUORATE_CHECK(next > now && next != WallTime::max(), "{}", Quoted(input));
  const bool every = absl::AsciiStrToLower(AbslView(input)).find("@every") != std::string::npos;
  QUORATE_CHECK(every || schedule->Next(now + (next - now) / 2) == next, "{}", Quoted(input));
  return true;
}

Inputs ScheduleSeeds() {
  return {"0 */6 * * *", "5,10-20/3 0 29 feb ?", "1 2 3 4 mon-fri", "@daily", "@every 1h30m"};
}

// A period is within its limits, and can be printed and read again.
bool RunDuration(std::string_view input) {
  using namespace std::chrono_literals;
  const auto bounded = flags::PeriodIn(1s, input, 1, 3600);
  QUORATE_CHECK(!bounded.ok() || (*bounded >= 1s && *bounded <= 1h), "{}", Quoted(input));
  const auto period = flags::Period(input);
  if (!period.ok()) return bounded.ok();
  QUORATE_CHECK(*period == 0s || *period >= 1ms, "{}", Quoted(input));
  const std::string printed = absl::FormatDuration(absl::FromChrono(*period));
  QUORATE_CHECK(Must(flags::Period(printed)) == *period, "{} is printed as {}", Quoted(input),
                printed);
  return true;
}

Inputs DurationSeeds() { return {"0", "300", "1h30m", "1.5ms", "876000h"}; }

// An integer means the same in each base.
bool RunInteger(std::string_view input) {
  const auto value = flags::GoInteger(input);
  if (!value.ok()) return false;
  for (const std::string& printed : {fmt::format("{}", *value), fmt::format("{:#x}", *value),
                                     fmt::format("{:#o}", *value), fmt::format("{:#b}", *value)}) {
    QUORATE_CHECK(Must(flags::GoInteger(printed)) == *value, "{} is printed as {}", Quoted(input),
                  printed);
  }
  return true;
}

Inputs IntegerSeeds() {
  return {"0", "-1_000", "0x_fF", "0o17", "017", "+0b1", "18446744073709551615"};
}

// A quantity is a number, and its size in bytes has that number's sign.
bool RunQuantity(std::string_view input) {
  const std::optional<double> value = model::ParseQuantity(input);
  if (!value) return false;
  QUORATE_CHECK(std::isfinite(*value) && (*value < 1 || model::Bytes(input) > 0), "{}",
                Quoted(input));
  return true;
}

Inputs QuantitySeeds() { return {"10Gi", "+1.5T", "1e9", "100m"}; }

// The parts are the endpoint, region, bucket, prefix and key. They stay text in the URL.
bool RunS3Place(std::string_view input) {
  Parts parts = Split(input);
  parts.resize(5);
  admin::v1::Location location;
  location.set_endpoint(parts[0]);
  location.set_region(parts[1]);
  location.set_bucket(parts[2]);
  location.set_prefix(parts[3]);
  location.set_path_style(parts[4].size() % 2 == 0);
  const auto place = bucket::Endpoint::Of(location, "");
  if (!place.ok()) return false;
  const std::string url = place->UrlOf(parts[4]);
  QUORATE_CHECK(IsVisible(url) && url.find_first_of("?#@\\") == std::string::npos &&
                    net::PercentDecoded(url).ends_with("/" + place->prefix + parts[4]),
                "{}", Quoted(url));
  return true;
}

Inputs S3PlaceSeeds() {
  return {Join({"", "eu-west-1", "bucket", "a/b c", "key"}),
          Join({"http://[::1]:9000/s3/", "", "my.bucket", "/é/", "k?"})};
}

// An error is never mistaken for success, nor a truncated listing for a complete one.
bool RunS3Answers(std::string_view input) {
  const absl::Status refusal = bucket::ErrorInResponse({.code = 403, .body = std::string(input)});
  QUORATE_CHECK(!refusal.ok() && Message(refusal).size() < 2000, "{}", refusal.ToString());
  const bool deleted = bucket::ErrorInDeleteResult(input).ok();
  const bool has_id = bucket::XmlTextAt(input, "Result/UploadId").ok();
  const auto page = bucket::ParseListPage(input);
  if (!page.ok()) return deleted || has_id;
  const auto cut = bucket::ParseListPage(input.substr(0, Choose(input, 0, input.size())));
  QUORATE_CHECK(
      !cut.ok() || (cut->objects.size() == page->objects.size() && cut->next == page->next),
      "a part has passed for the whole");
  return true;
}

Inputs S3AnswerSeeds() {
  return {
      "<ListBucketResult><Contents><Key>a&amp;b</Key><Size>7</Size></Contents>"
      "<CommonPrefixes><Prefix>p/</Prefix></CommonPrefixes><IsTruncated>true</IsTruncated>"
      "<NextContinuationToken>t</NextContinuationToken></ListBucketResult>",
      "<DeleteResult><Error><Key>k</Key><Code>NoSuchKey</Code><Message>m</Message></Error>"
      "</DeleteResult>",
      "<Result><UploadId>id</UploadId></Result>"};
}

bool RunAzureListing(std::string_view input) {
  const auto page = bucket::ParseBlobPage(input);
  if (!page.ok()) return false;
  const auto cut = bucket::ParseBlobPage(input.substr(0, Choose(input, 0, input.size())));
  QUORATE_CHECK(
      !cut.ok() || (cut->objects.size() == page->objects.size() && cut->next == page->next),
      "a part has passed for the whole");
  return true;
}

Inputs AzureListingSeeds() {
  return {
      "<EnumerationResults><Blobs><Blob><Name>a&amp;b</Name><Properties><Last-Modified>Mon, 04 Jan "
      "2027 10:00:00 GMT</Last-Modified><Content-Length>7</Content-Length></Properties></Blob>"
      "<BlobPrefix><Name>p/</Name></BlobPrefix></Blobs><NextMarker>t</NextMarker>"
      "</EnumerationResults>"};
}

// A token is safe to put into a header.
bool RunOauthToken(std::string_view input) {
  const absl::Status refusal =
      bucket::ParseToken({.code = 400, .body = std::string(input)}, {}).status();
  QUORATE_CHECK(!refusal.ok() && Message(refusal).size() < 4000, "{}", refusal.ToString());
  const auto token = bucket::ParseToken({.code = 200, .body = std::string(input)}, {});
  if (!token.ok()) return false;
  QUORATE_CHECK(bucket::FitsInHeader(token->value) && token->expiry > WallTime(), "{}",
                Quoted(input));
  return true;
}

Inputs OauthTokenSeeds() {
  return {R"({"access_token": "a.b", "expires_in": 3599, "error_description": "e"})"};
}

bool RunArchiveUrl(std::string_view input) {
  admin::v1::Location location;
  if (!bucket::SetUrl(input, location).ok()) return false;
  const std::string url = bucket::UrlOf(location);
  QUORATE_CHECK(url == input || url == std::string(input) + "/", "{}", Quoted(input));
  return bucket::Open({.location = location}).ok();
}

Inputs ArchiveUrlSeeds() { return {"s3://b/p", "gs://b", "file:///mnt/a b/"}; }

}  // namespace

const Target kAzureListing = {"azure-listing", RunAzureListing, AzureListingSeeds};
const Target kOauthToken = {"oauth-token", RunOauthToken, OauthTokenSeeds};
const Target kArchiveUrl = {"archive-url", RunArchiveUrl, ArchiveUrlSeeds};
const Target kUrl = {"url", RunUrl, UrlSeeds};
const Target kSchedule = {"schedule", RunSchedule, ScheduleSeeds};
const Target kDuration = {"duration", RunDuration, DurationSeeds};
const Target kInteger = {"integer", RunInteger, IntegerSeeds};
const Target kQuantity = {"quantity", RunQuantity, QuantitySeeds};
const Target kS3Place = {"s3-place", RunS3Place, S3PlaceSeeds};
const Target kS3Answers = {"s3-answers", RunS3Answers, S3AnswerSeeds};

}  // namespace quorate::fuzz
