#include "member/cli/server/span_exporter.h"

#include "member/backup/restore/blocking_client.h"
#include "member/common/base/log.h"

namespace quorate::cli {
namespace {

constexpr char kExportPath[] = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
// A full queue is well under the 4 MiB that a collector takes in one message.
constexpr size_t kMaxQueuedSpans = 2048;
constexpr size_t kSpansPerBatch = 512;
constexpr Duration kBatchTime = std::chrono::seconds(1);
// It is short, because a member that stops waits for it.
constexpr Duration kExportTimeout = std::chrono::seconds(1);

}  // namespace

SpanExporter::SpanExporter(const diagnosis::TracingOptions& options,
                           diagnosis::CallRecorder& recorder)
    : options_(options),
      recorder_(recorder),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {
  recorder.Trace(options.samples_per_million, [this](otlp::Span span) { Add(std::move(span)); });
}

SpanExporter::~SpanExporter() { recorder_.Trace(0, nullptr); }

void SpanExporter::Report(metrics::Page& page) const {
  page.Counter("quorate_trace_spans_dropped_total", "Spans that did not reach the collector.",
               dropped_.load());
}

void SpanExporter::Add(otlp::Span span) {
  const std::lock_guard lock(mutex_);
  if (queue_.size() == kMaxQueuedSpans) {
    ++dropped_;
    return;
  }
  queue_.push_back(std::move(span));
  if (queue_.size() == kSpansPerBatch) filled_.notify_one();
}

std::vector<otlp::Span> SpanExporter::AwaitBatch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  filled_.wait_for(lock, stop, kBatchTime, [this] { return queue_.size() >= kSpansPerBatch; });
  return std::exchange(queue_, {});
}

void SpanExporter::Run(const std::stop_token& stop) {
  std::optional<restore::BlockingClient> collector;
  bool failing = false;
  for (bool last = false; !last;) {
    last = stop.stop_requested();
    std::vector<otlp::Span> spans = AwaitBatch(stop);
    const size_t count = spans.size();
    if (count == 0) continue;
    if (!collector) collector.emplace(*restore::BlockingClient::OptionsFor(options_.address, {}));
    otlp::ExportResponse response;
    const absl::Status sent = collector->Call(
        kExportPath, diagnosis::ExportOf(options_, std::move(spans)), response, kExportTimeout);
    const int64_t rejected = std::max<int64_t>(response.partial_success().rejected_spans(), 0);
    dropped_ += sent.ok() ? std::min<size_t>(rejected, count) : count;
    if (!sent.ok() && !failing) {
      LogWarning("spans are dropped until the collector takes them address={} cause={}",
                 options_.address, Message(sent));
    }
    failing = !sent.ok();
    // Otherwise gRPC would wait for up to two minutes before it connects again.
    if (failing) collector.reset();
  }
}

}  // namespace quorate::cli
