// Tests against a TLS server that sends scripted responses.
#include <absl/time/clock.h>

#include <fstream>
#include <future>
#include <mutex>

#include "tests/fakes/api_server/https.h"
#include "tests/member/backup/bucket/fixtures.h"
#include "tests/support/eventually.h"
#include "tests/support/test_ca.h"

namespace quorate::bucket {
namespace {

using api_server::Request;
using api_server::Response;
using testing::HasSubstr;

Response Good(std::string body = "") { return {200, std::move(body), {{"ETag", "\"1\""}}}; }

Response Bad(int http, std::string_view code, std::string_view message = "no") {
  return {http, fmt::format("<Error><Code>{}</Code><Message>{}</Message></Error>", code, message)};
}

Response Ending(Response::End end, Response response = {}) {
  response.end = end;
  return response;
}

Response Cut(Response response = {}) { return Ending(Response::End::kCut, std::move(response)); }

Response Begun() {
  return Good(
      "<InitiateMultipartUploadResult><UploadId>u+1</UploadId></InitiateMultipartUploadResult>");
}

std::string In(absl::Duration time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now() + time, absl::UTCTimeZone());
}

Response Assumed(std::string_view id, absl::Duration life) {
  return Good(fmt::format(
      "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
      "<AccessKeyId>{0}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
      "<SessionToken>token-{0}</SessionToken><Expiration>{1}</Expiration>"
      "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
      id, In(life)));
}

class Scripted : public testing::Test {
 protected:
  using Answer = std::function<Response(const Request&)>;

  Scripted() {
    ClearVariables();
    options_.location.set_endpoint(url_);
    options_.location.set_bucket("b");
    options_.location.set_prefix("p");
    options_.location.set_path_style(true);
    options_.location.set_authority(ca_.certificate());
    options_.location.set_access_key_id("id");
    options_.location.set_secret_access_key("secret");
    options_.timeout = std::chrono::minutes(1);
  }

  std::unique_ptr<Bucket> Open() const { return bucket::Open(options_).value(); }

  void Serve(Answer answer) {
    const std::lock_guard lock(mutex_);
    answer_ = std::move(answer);
    seen_.clear();
  }

  // The last response is repeated.
  void Script(std::vector<Response> responses) {
    Serve([this, responses](const Request&) {
      return responses[std::min(seen_.size(), responses.size()) - 1];
    });
  }

  std::vector<Request> Seen() {
    const std::lock_guard lock(mutex_);
    return seen_;
  }

  void UseNoKeys() {
    options_.location.clear_access_key_id();
    options_.location.clear_secret_access_key();
  }

  void UseWebIdentity() {
    UseNoKeys();
    setenv("AWS_ENDPOINT_URL_STS", (url_ + "/sts").c_str(), 1);
    setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r", 1);
    setenv("AWS_WEB_IDENTITY_TOKEN_FILE", Save("jwt", "first\n").c_str(), 1);
  }

  std::string Save(const std::string& name, const std::string& content) const {
    std::string path = folder_.path() + "/" + name;
    std::ofstream(path) << content;
    return path;
  }

  bool Respond(const Request& request, api_server::Connection& connection) {
    std::unique_lock lock(mutex_);
    seen_.push_back(request);
    // Each connection has a thread.
    thread_local int served = 0;
    seen_.back().headers["earlier-on-connection"] = std::to_string(served++);
    const Response response = answer_(request);
    lock.unlock();
    return connection.Send(response);
  }

  TempDir folder_;
  TestCa ca_;
  std::mutex mutex_;
  Answer answer_;
  std::vector<Request> seen_;
  api_server::Listener listener_{ca_.Issue("s3"), std::bind_front(&Scripted::Respond, this)};
  const std::string url_ = fmt::format("https://localhost:{}", listener_.port());
  Options options_;
};

TEST_F(Scripted, RetriesDuringAnOutage) {
  Script({Bad(503, "SlowDown"), {502, "<html>"}, Cut(), Bad(400, "RequestTimeout"), {429}, Good()});
  EXPECT_OK(Store(*Open(), "k", "bytes"));
  ASSERT_EQ(Seen().size(), 6);
  EXPECT_EQ(Seen().back().path, "/b/p/k");
  EXPECT_EQ(Seen().back().body, "bytes");
}

TEST_F(Scripted, GivesUpAfterItsTimeout) {
  options_.timeout = std::chrono::seconds(2);
  Script({Bad(503, "SlowDown")});
  EXPECT_THAT(Store(*Open(), "k", "x"), Fails(kUnavailable, "s3://b/p/k"));
  options_.timeout = std::chrono::milliseconds(200);
  Script({Ending(Response::End::kSilence)});
  EXPECT_THAT(Open()->Folders(), Fails(kDeadlineExceeded, "check the endpoint"));
}

TEST_F(Scripted, DoesNotRetryPermanentErrors) {
  Script({Bad(403, "AccessDenied")});
  EXPECT_THAT(Load(*Open(), "k"), Fails(kPermissionDenied, "policy"));
  EXPECT_EQ(Seen().size(), 1);
  Script({Bad(301, "PermanentRedirect")});
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "check the region"));
}

TEST_F(Scripted, TakesNoWebPageForAnEmptyBucketOrAnObject) {
  Script({{200, "<html></html>"}});
  EXPECT_THAT(Open()->Folders(), Fails(kFailedPrecondition, "web page"));
  EXPECT_THAT(Store(*Open(), "k", "x"), Fails(kFailedPrecondition, "web page"));
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "web page"));
  Script({{404, "not found"}});
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "HTTP 404"));
  Script({Good("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>")});
  EXPECT_THAT(ListAll(*Open(), "", ""), Fails(kFailedPrecondition, "NextContinuationToken"));
}

TEST_F(Scripted, RefusesAListingThatIsNotInOrder) {
  Script(
      {Good("<ListBucketResult><Contents><Key>b</Key></Contents>"
            "<Contents><Key>a</Key></Contents></ListBucketResult>")});
  EXPECT_THAT(ListAll(*Open(), "", ""), Fails(kFailedPrecondition, "not in order"));
}

TEST_F(Scripted, KeepsItsConnection) {
  Script({Good()});
  const auto bucket = Open();
  ASSERT_OK(Store(*bucket, "k", "x"));
  ASSERT_OK(Load(*bucket, "k"));
  EXPECT_EQ(Seen().at(1).Header("earlier-on-connection"), "1");
}

TEST_F(Scripted, StopsAWaitingCall) {
  std::stop_source stop;
  options_.stop = stop.get_token();
  options_.timeout = std::chrono::hours(1);
  Script({Ending(Response::End::kSilence)});
  const auto bucket = Open();
  auto call = std::async([&] { return Load(*bucket, "k"); });
  EXPECT_TRUE(Eventually([&] { return !Seen().empty(); }));
  stop.request_stop();
  EXPECT_THAT(call.get(), Fails(kCancelled, "stopped"));
  EXPECT_THAT(bucket->Folders(), Fails(kCancelled, "stopped"));
  EXPECT_EQ(Seen().size(), 1);
}

TEST_F(Scripted, ResumesReadsThatAreCutAnywhere) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    machines::SeededRandom dice(seed);
    const std::string object = Noise(dice, 100'000);
    Serve([&](const Request& request) {
      if (dice.Chance(0.1)) return Bad(500, "InternalError");
      const std::string range = request.Header("range");
      const size_t from = range.empty() ? 0 : std::stoul(range.substr(std::strlen("bytes=")));
      Response rest = Good(object.substr(from));
      if (from > 0) {
        EXPECT_EQ(request.Header("if-match"), "\"1\"");
        rest.code = 206;
        rest.headers["Content-Range"] = fmt::format("bytes {}-99999/100000", from);
      }
      if (dice.Chance(0.25)) return rest;
      rest.body.resize(dice.Below(rest.body.size()));
      return Cut(rest);
    });
    EXPECT_TRUE(Load(*Open(), "k").value() == object) << "seed " << seed;
  }
}

TEST_F(Scripted, NeverJoinsPiecesThatDoNotBelongTogether) {
  const Response replaced = {206, "w", {{"ETag", "\"2\""}, {"Content-Range", "bytes 2-2/3"}}};
  for (const Response& second : {Bad(412, "PreconditionFailed"), Good("old"), replaced}) {
    Script({Cut(Good("ol")), second});
    EXPECT_THAT(Load(*Open(), "k"), Fails(kUnavailable, "try again"));
  }
}

TEST_F(Scripted, ReturnsTheSinksErrorAsItIs) {
  Script({Good("bytes")});
  const absl::Status full = absl::UnavailableError("the disk is full");
  EXPECT_EQ(Open()->Get("k", [&](std::string_view) { return absl::Status(full); }), full);
  EXPECT_EQ(Seen().size(), 1);
}

TEST_F(Scripted, ChecksTheBodyOfACompletion) {
  const std::string bytes((8 << 20) + 1, 'x');
  Script({Begun(), Good(), Good(), Bad(200, "InternalError"), Good(" \n"),
          Good(" \n<?xml version='1.0'?><CompleteMultipartUploadResult><ETag>e</ETag>"
               "</CompleteMultipartUploadResult>")});
  EXPECT_OK(Store(*Open(), "k", bytes));
  ASSERT_EQ(Seen().size(), 6);
  EXPECT_THAT(Seen().back().body, HasSubstr("<PartNumber>2</PartNumber>"));

  Script({Begun(), Good(), Good(), Bad(200, "AccessDenied"), {204}});
  EXPECT_THAT(Store(*Open(), "k", bytes), Fails(kPermissionDenied, "AccessDenied"));
  EXPECT_TRUE(Eventually([&] { return Seen().back().method == "DELETE"; }));
}

TEST_F(Scripted, AbortsAnAbandonedUploadEvenAfterAStop) {
  std::stop_source stop;
  options_.stop = stop.get_token();
  Script({Begun(), Good(), {204}});
  std::unique_ptr<Upload> upload = Open()->Put("k");
  ASSERT_OK(upload->Write(std::string((8 << 20) + 1, 'x')));
  stop.request_stop();
  upload.reset();
  ASSERT_TRUE(Eventually([&] { return Seen().back().method == "DELETE"; }));
  EXPECT_EQ(Seen().back().Query("uploadId"), "u+1");
}

TEST_F(Scripted, ReportsAKeyThatWasNotDeleted) {
  const auto failure = [](std::string_view code) {
    return Good(fmt::format(
        "<DeleteResult><Error><Key>p/k</Key><Code>{}</Code></Error></DeleteResult>", code));
  };
  Script({failure("InternalError"), failure("AccessDenied")});
  EXPECT_THAT(Open()->Delete({"k"}), Fails(kPermissionDenied, "p/k"));
  Script({Bad(400, "NotImplemented"), Bad(404, "NoSuchKey"), {204}});
  EXPECT_OK(Open()->Delete({"gone", "k"}));
  EXPECT_EQ(Seen().back().method + Seen().back().path, "DELETE/b/p/k");
}

TEST_F(Scripted, SendsMd5OnceABucketDemandsIt) {
  Script({Bad(400, "InvalidRequest", "Content-MD5 HTTP header is required"), Good()});
  EXPECT_OK(Store(*Open(), "k", "abc"));
  EXPECT_EQ(Seen().back().Header("content-md5"), "kAFQmDzST7DWlj99KOF/cg==");
}

TEST_F(Scripted, TrustsOnlyTheCurrentCa) {
  Script({Good()});
  options_.location.clear_authority();
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "give the CA"));
  options_.ca_file = folder_.path() + "/ca";
  const auto bucket = Open();
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, options_.ca_file));
  Save("ca", "nonsense");
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, "in PEM"));
  Save("ca", TestCa().certificate() + " " + ca_.certificate());
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, "before -----BEGIN"));
  Save("ca", "\xEF\xBB\xBF" + ca_.certificate());
  EXPECT_OK(Load(*bucket, "k"));
  Save("ca", TestCa().certificate());
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, "give the CA"));
}

TEST_F(Scripted, ReadsMountedCredentialsForEachRequest) {
  Script({Good()});
  options_.credentials_folder = folder_.path();
  const auto bucket = Open();
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, "AWS_ACCESS_KEY_ID"));
  Save("AWS_ACCESS_KEY_ID",
       "\xEF\xBB\xBF"
       "one\r\n");
  Save("AWS_SECRET_ACCESS_KEY", "s\n");
  ASSERT_OK(Load(*bucket, "k"));
  EXPECT_THAT(Seen().back().Header("authorization"), HasSubstr("Credential=one/"));
  Save("AWS_ACCESS_KEY_ID", "two");
  Save("AWS_SESSION_TOKEN", "t\n");
  ASSERT_OK(Load(*bucket, "k"));
  EXPECT_THAT(Seen().back().Header("authorization"), HasSubstr("Credential=two/"));
  EXPECT_EQ(Seen().back().Header("x-amz-security-token"), "t");
  Save("AWS_SESSION_TOKEN", "t\r\nx-amz-acl: public-read");
  EXPECT_THAT(Load(*bucket, "k"), Fails(kFailedPrecondition, "one line"));
}

TEST_F(Scripted, TakesCredentialsAndTheRegionFromVariables) {
  Script({Good()});
  UseNoKeys();
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "no credentials"));
  setenv("AWS_ACCESS_KEY_ID", "set", 1);
  EXPECT_THAT(Load(*Open(), "k"), Fails(kFailedPrecondition, "need both"));
  setenv("AWS_SECRET_ACCESS_KEY", "s", 1);
  setenv("AWS_REGION", "eu-north-1", 1);
  ASSERT_OK(Load(*Open(), "k"));
  EXPECT_THAT(Seen().back().Header("authorization"),
              testing::ContainsRegex("Credential=set/[0-9]+/eu-north-1/s3/"));
}

TEST_F(Scripted, KeepsAWebIdentitysKeysUntilTheyAreRefused) {
  UseWebIdentity();
  Script({{503},
          Assumed("one", absl::Hours(1)),
          Good(),
          Good(),
          Bad(400, "ExpiredToken"),
          Assumed("two", absl::Hours(1)),
          Good()});
  const auto bucket = Open();
  for (int i = 0; i < 2; ++i) ASSERT_OK(Load(*bucket, "k"));
  Save("jwt", "second");
  ASSERT_OK(Load(*bucket, "k"));
  const std::vector<Request> seen = Seen();
  ASSERT_EQ(seen.size(), 7);
  EXPECT_EQ(seen[1].body,
            "Action=AssumeRoleWithWebIdentity&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fr"
            "&RoleSessionName=quorate&Version=2011-06-15&WebIdentityToken=first");
  EXPECT_EQ(seen[3].Header("x-amz-security-token"), "token-one");
  EXPECT_THAT(seen[5].body, HasSubstr("WebIdentityToken=second"));
  EXPECT_THAT(seen[6].Header("authorization"), HasSubstr("Credential=two/"));
}

TEST_F(Scripted, RenewsKeysEarlyAndSurvivesAFailedRenewal) {
  UseWebIdentity();
  int asked = 0;
  Serve([&](const Request& request) {
    if (request.path != "/sts") return Good();
    if (++asked == 2) return Response{503};
    return asked == 1 ? Assumed("one", absl::Seconds(4)) : Assumed("two", absl::Hours(1));
  });
  const auto bucket = Open();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(Load(*bucket, "k"));
    return Seen().back().Header("x-amz-security-token") == "token-two";
  }));
  EXPECT_EQ(asked, 3);
}

TEST_F(Scripted, SaysWhyAWebIdentityIsRefused) {
  UseWebIdentity();
  Script({{403, "<ErrorResponse>" + Bad(403, "AccessDenied").body + "</ErrorResponse>"}});
  EXPECT_THAT(Load(*Open(), "k"), Fails(kPermissionDenied, "cannot get credentials from " + url_));
}

TEST_F(Scripted, FetchesContainerCredentials) {
  UseNoKeys();
  setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", (url_ + "/agent").c_str(), 1);
  setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Save("pod", "proof\n").c_str(), 1);
  Script({Good(fmt::format(
              R"({{"AccessKeyId":"pod","SecretAccessKey":"s","Token":"t","Expiration":"{}"}})",
              In(absl::Hours(1)))),
          Good()});
  ASSERT_OK(Load(*Open(), "k"));
  EXPECT_EQ(Seen().at(0).Header("authorization"), "proof");
  EXPECT_THAT(Seen().at(1).Header("authorization"), HasSubstr("Credential=pod/"));
  EXPECT_EQ(Seen().at(1).Header("x-amz-security-token"), "t");
}

TEST_F(Scripted, AsksForEncryptionOnlyInTheRequestThatStartsAnObject) {
  options_.location.set_sse_algorithm("aws:kms");
  options_.location.set_sse_kms_key_id("alias/backups");
  Script({Good(), Begun(), Good(), Good(),
          Good("<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>")});
  ASSERT_OK(Store(*Open(), "small", "x"));
  ASSERT_OK(Store(*Open(), "large", std::string(9 << 20, 'x')));
  std::vector<std::string> asked;
  for (Request& request : Seen()) {
    asked.push_back(request.headers["x-amz-server-side-encryption"] +
                    request.headers["x-amz-server-side-encryption-aws-kms-key-id"]);
  }
  EXPECT_THAT(asked,
              testing::ElementsAre("aws:kmsalias/backups", "aws:kmsalias/backups", "", "", ""));

  options_.location.set_sse_algorithm("AES256");
  EXPECT_THAT(bucket::Open(options_), Fails(kInvalidArgument, "needs the encryption aws:kms"));
}

}  // namespace
}  // namespace quorate::bucket
