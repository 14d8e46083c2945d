// Which calls are traced, and their spans.
#pragma once

#include <optional>
#include <string>

#include "member/common/api/otlp.pb.h"
#include "member/common/base/random.h"
#include "member/diagnosis/answered.h"
#include "member/diagnosis/subject.h"
#include "member/diagnosis/tracing_options.h"

namespace quorate::diagnosis {

// A span with only its ids, if the call is to be traced. As in etcd, a valid `traceparent` header
// (W3C Trace Context) decides that, and otherwise the sampling rate does.
std::optional<otlp::Span> BeginSpan(std::string_view traceparent, int64_t samples_per_million,
                                    Random& random);

void EndSpan(const Subject& subject, const Answered& call, WallTime end, otlp::Span& span);

otlp::ExportRequest ExportOf(const TracingOptions& options, std::vector<otlp::Span> spans);

}  // namespace quorate::diagnosis
