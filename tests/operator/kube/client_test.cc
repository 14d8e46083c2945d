#include "tests/operator/kube/fixture.h"

namespace quorate::kube {
namespace {

using testing::Ge;
using Calls = KubeTest;

const Key kA{"ns", "a"};

std::vector<std::string> Names(const Listing& listing) {
  std::vector<std::string> names;
  for (const Object& item : listing.items) names.push_back(KeyOf(*item).name);
  return names;
}

Response SlowDown(int seconds) {
  Response response = Failure(429, "TooManyRequests", "try again later");
  response.headers["Retry-After"] = std::to_string(seconds);
  return response;
}

TEST_F(Calls, AddressEachGroupAndScope) {
  ASSERT_OK(client_.Create(kLease, Named("a")));
  ASSERT_OK(client_.Create(kNode, Named("n", "")));
  EXPECT_EQ(TextAt(client_.Get(kLease, kA).value(), "/apiVersion"), "coordination.k8s.io/v1");
  EXPECT_OK(client_.Get(kNode, {"", "n"}));
  EXPECT_EQ(server_.Requests()[2].path, "/apis/coordination.k8s.io/v1/namespaces/ns/leases/a");
  EXPECT_EQ(server_.Requests()[3].path, "/api/v1/nodes/n");
}

TEST_F(Calls, KeepNamesAndSelectorsAsText) {
  const std::string odd = "a b?c=d&e#f+é\r\n";
  Json object = Named(odd);
  object["metadata"]["labels"]["quorate.io/x"] = "1&limit+1";
  Create(object);
  Create(Named("a b"));
  EXPECT_EQ(KeyOf(client_.Get(kPod, {"ns", odd}).value()).name, odd);
  EXPECT_THAT(Names(client_.List(kPod, {"ns", "quorate.io/x=1&limit+1"}).value()),
              ElementsAre(odd));
}

TEST_F(Calls, ThatCouldHitAnotherObjectAreNotSent) {
  for (const char* name : {"", ".", "..", "a/status", "a%2Fstatus"}) {
    EXPECT_THAT(client_.Delete(kPod, {"ns", name}, "uid"), Fails(kInvalidArgument, "cannot name"));
  }
  EXPECT_THAT(client_.List(kPod, {"ns/secrets"}), Fails(kInvalidArgument, "cannot name"));
  EXPECT_THAT(client_.Delete(kPod, kA, ""), Fails(kInvalidArgument, "no UID"));
  EXPECT_THAT(client_.Update(kPod, Named("a")), Fails(kInvalidArgument, "no resourceVersion"));
  EXPECT_THAT(client_.Create(kPod, Named("\xff")), Fails(kInvalidArgument, "UTF-8"));
  EXPECT_THAT(server_.Requests(), IsEmpty());
}

TEST_F(Calls, TellRefusalsApartAndQuoteTheServer) {
  EXPECT_THAT(client_.Get(kPod, kA),
              Fails(kNotFound, R"(GET /api/v1/namespaces/ns/pods/a: pods "a" not found)"));
  Create(Named("a"));
  EXPECT_THAT(client_.Create(kPod, Named("a")), Fails(kAlreadyExists, "already exists"));
  RespondWith(1, Failure(403, "Forbidden", "exceeded quota"));
  EXPECT_THAT(client_.Create(kPod, Named("b")), Fails(kPermissionDenied, "exceeded quota"));
  RespondWith(1, Failure(422, "Invalid", "spec.containers: Required value"));
  EXPECT_THAT(client_.Create(kPod, Named("b")), Fails(kInvalidArgument, "Required value"));
  RespondWith(1, {413, "<html>too large</html>"});
  EXPECT_THAT(client_.Create(kPod, Named("b")), Fails(kInvalidArgument, "HTTP 413: <html>too"));
  EXPECT_THAT(waits_.All(), IsEmpty());
}

TEST_F(Calls, NeverResendAStaleUpdate) {
  Json stale = Create(Named("a"));
  ASSERT_OK(client_.Patch(kPod, kA, {{"theirs", 1}}));
  stale["ours"] = 2;
  EXPECT_THAT(client_.Update(kPod, stale), Fails(kAborted, "has been modified"));
  EXPECT_THAT(server_.Requests(), SizeIs(3));

  Json fresh = client_.Get(kPod, kA).value();
  fresh["ours"] = 2;
  const Json stored = client_.Update(kPod, fresh).value();
  EXPECT_EQ(stored["theirs"], 1);
  EXPECT_EQ(stored["ours"], 2);
}

TEST_F(Calls, ForceApplyAsOurFieldManagerAndKeepOtherManagersFields) {
  const auto with = [](const Json& data) {
    Json object = Named("a");
    object["data"] = data;
    return object;
  };
  ASSERT_OK(client_.Apply(kConfigMap, with({{"kept", "1"}, {"dropped", "2"}})));
  ASSERT_OK(client_.With({.field_manager = "them"}).Apply(kConfigMap, with({{"theirs", "3"}})));
  EXPECT_EQ(client_.Apply(kConfigMap, with({{"kept", "4"}})).value()["data"],
            Json({{"kept", "4"}, {"theirs", "3"}}));
  const Request request = server_.Requests().back();
  EXPECT_EQ(request.Header("content-type"), "application/apply-patch+yaml");
  EXPECT_EQ(request.Query("fieldManager"), "quorate-operator");
  EXPECT_EQ(request.Query("force"), "true");
}

TEST_F(Calls, WriteStatusThroughItsSubresource) {
  Json object = Create(Named("a"));
  object["status"] = {{"phase", "Creating"}};
  ASSERT_OK(client_.UpdateStatus(kPod, object));
  EXPECT_EQ(client_.Get(kPod, kA).value()["status"], object["status"]);
}

TEST_F(Calls, DeleteOnlyTheObjectThatWasMeant) {
  const std::string first = UidOf(Create(Named("a")));
  ASSERT_OK(client_.Delete(kPod, kA, first));
  Json successor = Named("a");
  successor["metadata"]["finalizers"] = {"quorate.io/teardown"};
  const std::string second = UidOf(Create(successor));
  EXPECT_THAT(client_.Delete(kPod, kA, first), Fails(kAborted, "Precondition failed"));
  EXPECT_OK(client_.Delete(kPod, kA, second));
  EXPECT_NE(TextAt(client_.Get(kPod, kA).value(), "/metadata/deletionTimestamp"), "");
}

TEST_F(Calls, HonorRetryAfterEvenAfterTheLastAttempt) {
  RespondWith(2, SlowDown(7));
  EXPECT_OK(client_.Create(kPod, Named("a")));
  EXPECT_THAT(waits_.All(), ElementsAre(Ge(7s), Ge(7s)));
  RespondWith(4, SlowDown(7));
  EXPECT_THAT(client_.Create(kPod, Named("b")), Fails(kResourceExhausted, "try again later"));
  EXPECT_THAT(waits_.All(), testing::AllOf(SizeIs(6), testing::Each(Ge(7s))));
}

TEST_F(Calls, RetryAFailedReadWithBackoff) {
  Create(Named("a"));
  RespondWith(3, Failure(500, "InternalError", "storage is down"));
  EXPECT_OK(client_.Get(kPod, kA));
  EXPECT_THAT(waits_.All(), ElementsAre(Ge(200ms), Ge(400ms), Ge(800ms)));
  RespondWith(4, Failure(503, "ServiceUnavailable", "shutting down"));
  EXPECT_THAT(client_.Get(kPod, kA), Fails(kUnavailable, "shutting down"));
  EXPECT_LE(Backoff(1'000'000), 13s);
}

TEST_F(Calls, ReportAWriteWithoutAClearResponseAsUnknownAndDoNotRetryIt) {
  const Response half{.code = 201, .body = "{", .end = Response::End::kCut};
  size_t writes = 0;
  for (const Response& response : {Failure(500, "InternalError", "timed out"), Response{504}, kCut,
                                   half, Response{200, "<html>"}}) {
    server_.Intercept([this, response](const Request& request) {
      server_.Serve(request);
      return response;
    });
    const Json object = Named(std::to_string(++writes));
    EXPECT_THAT(server_.NewClient(Options()).Create(kPod, object), Fails(kUnknown, "POST"));
    EXPECT_THAT(server_.Requests(), SizeIs(writes));
  }
}

TEST_F(Calls, CheckMayWriteBeforeEachAttemptOfAWrite) {
  ClientOptions options = Options();
  options.may_write = [this] { return waits_.All().empty(); };
  RespondWith(1, SlowDown(1));
  EXPECT_THAT(client_.With(options).Create(kPod, Named("a")), Fails(kCancelled, "not the leader"));
  EXPECT_THAT(client_.With(options).Get(kPod, kA), Fails(kNotFound, "not found"));
}

class Pages : public KubeTest {
 protected:
  Pages() {
    for (const char* name : {"a", "b", "c", "d", "e"}) Create(Named(name));
  }

  absl::StatusOr<Listing> List() {
    ClientOptions options = Options();
    options.page_size = 2;
    return client_.With(options).List(kPod, {});
  }

  static bool IsLater(const Request& request) { return !request.Query("continue").empty(); }
};

TEST_F(Pages, AreFollowedToTheEndAndNeverFromAStaleCopy) {
  EXPECT_THAT(Names(List().value()), ElementsAre("a", "b", "c", "d", "e"));
  EXPECT_EQ(std::ranges::count_if(server_.Requests(), IsLater), 2);
  for (const Request& request : server_.Requests()) {
    EXPECT_FALSE(request.query.contains("resourceVersion"));
  }
}

TEST_F(Pages, ContinuePastAnEmptyPage) {
  RespondWith(1,
              {200, R"({"metadata": {"resourceVersion": "6", "continue": "6+0="}, "items": []})"});
  EXPECT_THAT(List().value().items, SizeIs(5));
}

TEST_F(Pages, StartOverWhenTheirVersionExpires) {
  const std::string uid = UidOf(client_.Get(kPod, kA).value());
  server_.Intercept([&](const Request& request) {
    if (IsLater(request) && client_.Delete(kPod, kA, uid).ok()) server_.Compact();
    return std::nullopt;
  });
  EXPECT_THAT(Names(List().value()), ElementsAre("b", "c", "d", "e"));
}

TEST_F(Pages, AreNeverReturnedInPart) {
  RespondWith(100, Failure(500, "InternalError", "storage is down"), IsLater);
  EXPECT_THAT(List(), Fails(kUnavailable, "storage is down"));
  RespondWith(100, Failure(410, "Expired", "too old"), IsLater);
  EXPECT_THAT(List(), Fails(kOutOfRange, "too old"));
  RespondWith(100, {200, "{}"}, IsLater);
  EXPECT_THAT(List(), Fails(kUnavailable, "not a list"));
}

}  // namespace
}  // namespace quorate::kube
