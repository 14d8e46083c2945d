#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "member/common/metrics/page.h"
#include "member/diagnosis/call_recorder.h"

namespace quorate::cli {

// Sends a recorder's spans to an OpenTelemetry collector, from a thread of its own. Requests never
// wait for it: spans that do not fit its queue, or that the collector does not take, are counted
// and dropped. Create and destroy it on the loop's thread.
class SpanExporter {
 public:
  // The references must outlive it. The address must be valid.
  SpanExporter(const diagnosis::TracingOptions& options, diagnosis::CallRecorder& recorder);
  // Sends what is left, which takes at most two seconds.
  ~SpanExporter();

  void Report(metrics::Page& page) const;

 private:
  void Add(otlp::Span span);
  std::vector<otlp::Span> AwaitBatch(const std::stop_token& stop);
  void Run(const std::stop_token& stop);

  const diagnosis::TracingOptions& options_;
  diagnosis::CallRecorder& recorder_;
  std::atomic<uint64_t> dropped_ = 0;
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::vector<otlp::Span> queue_;
  std::jthread thread_;
};

}  // namespace quorate::cli
