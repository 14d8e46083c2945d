#include "member/common/rpc/call_metrics.h"

namespace quorate::rpc {
namespace {

using Kind = Router::Kind;

// Clients choose the label's value, so they must not be able to add unlimited series.
constexpr size_t kMaxVersions = 32;
constexpr size_t kMaxVersionBytes = 16;

constexpr const char* kCodeNames[] = {
    "OK",       "Canceled",       "Unknown",          "InvalidArgument",   "DeadlineExceeded",
    "NotFound", "AlreadyExists",  "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
    "Aborted",  "OutOfRange",     "Unimplemented",    "Internal",          "Unavailable",
    "DataLoss", "Unauthenticated"};

bool IsStream(Kind kind) { return kind == Kind::kServerStream || kind == Kind::kBidiStream; }

// A histogram has 14 series, so most methods get none unless the owner asks for it.
bool IsAlwaysTimed(const Router::Method& method) {
  const std::string& path = method.grpc_path;
  return method.kind == Kind::kUnary &&
         (path.starts_with("/etcdserverpb.KV/") || path.starts_with("/etcdserverpb.Lease/") ||
          path == "/etcdserverpb.Auth/Authenticate");
}

class MeteredCall final : public Call {
 public:
  MeteredCall(std::unique_ptr<Call> call, CallMeter meter)
      : call_(std::move(call)), meter_(std::move(meter)) {}

  absl::Status Decode(google::protobuf::Message& request) override {
    QUORATE_RETURN_IF_ERROR(call_->Decode(request));
    return meter_.Received(request);
  }

  void SendResponse(google::protobuf::Message& response) override {
    call_->Succeed(response);
    // Encoding the response has cached its size.
    meter_.Sent(response.GetCachedSize());
    meter_.End(absl::OkStatus());
  }

  void SendEncoded(const google::protobuf::Message& type, Pieces response) override {
    meter_.Sent(SizeOf(response));
    call_->SucceedEncoded(type, std::move(response));
    meter_.End(absl::OkStatus());
  }

  void SendError(const absl::Status& status) override {
    call_->Fail(status);
    meter_.End(status);
  }

 private:
  const std::unique_ptr<Call> call_;
  CallMeter meter_;
};

void ReportMethod(const std::string& path, const MethodCounts& counts, metrics::Page& page) {
  const size_t slash = path.rfind('/');
  const char* stream_type = counts.kind == Kind::kBidiStream ? "bidi_stream" : "server_stream";
  const metrics::Page::Labels labels = {
      {"grpc_method", path.substr(slash + 1)},
      {"grpc_service", path.substr(1, slash - 1)},
      {"grpc_type", IsStream(counts.kind) ? stream_type : "unary"}};
  page.Counter("grpc_server_started_total", "Calls that have started.", counts.started, labels);
  page.Counter("grpc_server_msg_received_total", "Request messages received.",
               counts.messages_received, labels);
  page.Counter("grpc_server_msg_sent_total", "Response messages sent.", counts.messages_sent,
               labels);
  for (size_t code = 0; code < counts.handled.size(); ++code) {
    // Exporting every code of every method would make /metrics several times slower.
    if (code > 0 && counts.handled[code] == 0) continue;
    metrics::Page::Labels with_code = labels;
    with_code.insert(with_code.begin(), {"grpc_code", kCodeNames[code]});
    page.Counter("grpc_server_handled_total", "Calls that have ended.", counts.handled[code],
                 std::move(with_code));
  }
  if (counts.seconds) {
    page.Histogram("grpc_server_handling_seconds", "How long calls took.",
                   counts.seconds->Cumulative(), labels);
  }
}

void ReportStreamFailures(const char* api, const MethodCounts& counts, metrics::Page& page) {
  for (const auto& [type, count] :
       {std::pair("receive", counts.receive_failures), {"send", counts.send_failures}}) {
    page.Counter("etcd_network_server_stream_failures_total",
                 "Streams that ended on a message which could not be read or sent.", count,
                 {{"API", api}, {"Type", type}});
  }
}

}  // namespace

const char* CodeName(absl::StatusCode code) { return kCodeNames[static_cast<size_t>(code)]; }

void CallSeconds::Add(double seconds) {
  size_t bucket = 0;
  while (seconds > kBounds[bucket]) ++bucket;
  ++counts_[bucket];
  sum_ += seconds;
}

prometheus::ClientMetric::Histogram CallSeconds::Cumulative() const {
  prometheus::ClientMetric::Histogram cumulative{.sample_sum = sum_};
  for (size_t bucket = 0; bucket < kBounds.size(); ++bucket) {
    cumulative.sample_count += counts_[bucket];
    cumulative.bucket.push_back({cumulative.sample_count, kBounds[bucket]});
  }
  return cumulative;
}

CallMeter::CallMeter(std::shared_ptr<MethodCounts> counts, CallObservers observers)
    : counts_(std::move(counts)), observers_(std::move(observers)) {
  ++counts_->started;
  if (counts_->seconds || !observers_.empty()) start_ = Instant::clock::now();
}

absl::Status CallMeter::Received(const google::protobuf::Message& request) {
  if (!counts_) return absl::OkStatus();
  const size_t bytes = request.ByteSizeLong();
  ++counts_->messages_received;
  counts_->bytes_received += bytes;
  absl::Status admitted;
  for (const auto& observer : observers_) admitted.Update(observer->OnRequest(request, bytes));
  return admitted;
}

void CallMeter::Refused(const absl::Status& status) {
  for (const auto& observer : observers_) observer->OnRefusal(status);
}

void CallMeter::Sent(size_t bytes) {
  if (!counts_) return;
  ++counts_->messages_sent;
  counts_->bytes_sent += bytes;
  for (const auto& observer : observers_) observer->OnResponse(bytes);
}

void CallMeter::FailedToReceive() {
  if (counts_) ++counts_->receive_failures;
}

void CallMeter::FailedToSend() {
  if (counts_) ++counts_->send_failures;
}

void CallMeter::End(const absl::Status& status) {
  if (!counts_) return;
  ++counts_->handled.at(static_cast<size_t>(status.code()));
  if (counts_->seconds || !observers_.empty()) {
    const Instant end = Instant::clock::now();
    if (counts_->seconds) counts_->seconds->Add(Seconds(end - start_));
    for (const auto& observer : observers_) observer->OnEnd(status, start_, end);
  }
  observers_.clear();
  counts_.reset();
}

std::unique_ptr<Call> Metered(std::unique_ptr<Call> call, CallMeter meter) {
  return std::make_unique<MeteredCall>(std::move(call), std::move(meter));
}

void CallMetrics::Prepare(const Router& router, bool time_all) {
  for (const auto& [path, method] : router.methods()) {
    MethodCounts& counts = *CountsOf(method);
    if (time_all || IsAlwaysTimed(method)) counts.seconds.emplace();
  }
}

CallMeter CallMetrics::Begin(const Router::Method& method, std::string_view api_version,
                             CallObservers observers) {
  Requests& requests = RequestsOf(api_version);
  ++(IsStream(method.kind) ? requests.stream : requests.unary);
  return {CountsOf(method), std::move(observers)};
}

const std::shared_ptr<MethodCounts>& CallMetrics::CountsOf(const Router::Method& method) {
  std::shared_ptr<MethodCounts>& known = by_method_[&method];
  if (known) return known;
  std::shared_ptr<MethodCounts>& counts = by_path_[method.grpc_path];
  if (!counts) counts = std::make_shared<MethodCounts>();
  counts->kind = method.kind;
  return known = counts;
}

CallMetrics::Requests& CallMetrics::RequestsOf(std::string_view api_version) {
  constexpr std::string_view kUnknown = "unknown";
  const bool plausible = !api_version.empty() && api_version.size() <= kMaxVersionBytes &&
                         api_version.find_first_not_of("0123456789.") == std::string_view::npos;
  if (!plausible) api_version = kUnknown;
  if (const auto found = by_version_.find(api_version); found != by_version_.end())
    return found->second;
  return by_version_[std::string(by_version_.size() < kMaxVersions ? api_version : kUnknown)];
}

void CallMetrics::Report(metrics::Page& page) const {
  uint64_t received = 0;
  uint64_t sent = 0;
  for (const auto& [path, counts] : by_path_) {
    ReportMethod(path, *counts, page);
    if (path == "/etcdserverpb.Watch/Watch") ReportStreamFailures("watch", *counts, page);
    if (path == "/etcdserverpb.Lease/LeaseKeepAlive") {
      ReportStreamFailures("lease-keepalive", *counts, page);
    }
    received += counts->bytes_received;
    sent += counts->bytes_sent;
  }
  page.Counter("etcd_network_client_grpc_received_bytes_total", "The size of all requests.",
               received);
  page.Counter("etcd_network_client_grpc_sent_bytes_total", "The size of all responses.", sent);
  for (const auto& [version, requests] : by_version_) {
    for (const auto& [type, count] :
         {std::pair("unary", requests.unary), {"stream", requests.stream}}) {
      page.Counter("etcd_server_client_requests_total", "Calls, by the client's version.", count,
                   {{"client_api_version", version}, {"type", type}});
    }
  }
}

}  // namespace quorate::rpc
