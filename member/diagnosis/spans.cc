#include "member/diagnosis/spans.h"

#include <absl/strings/str_split.h>

#include "member/common/base/escape.h"
#include "member/common/base/hex.h"
#include "member/common/base/utf8.h"

namespace quorate::diagnosis {
namespace {

using Attributes = google::protobuf::RepeatedPtrField<otlp::Attribute>;

struct Parent {
  std::string trace_id;
  std::string span_id;
  bool sampled = false;
};

bool IsHex(absl::string_view text, size_t size) {
  return text.size() == size && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool IsId(absl::string_view text, size_t size) {
  return IsHex(text, size) && text.find_first_not_of('0') != text.npos;
}

// VERSION-TRACE-SPAN-FLAGS. A later version may add parts.
std::optional<Parent> ParseParent(std::string_view header) {
  if (header.empty()) return std::nullopt;
  const std::vector<absl::string_view> parts =
      absl::StrSplit(AbslView(header), absl::MaxSplits('-', 4));
  if (parts.size() < 4 || !IsHex(parts[0], 2) || parts[0] == "ff" ||
      (parts[0] == "00" && parts.size() > 4) || !IsId(parts[1], 32) || !IsId(parts[2], 16) ||
      !IsHex(parts[3], 2)) {
    return std::nullopt;
  }
  return Parent{FromHex(parts[1]), FromHex(parts[2]), (FromHex(parts[3])[0] & 1) != 0};
}

std::string RandomId(Random& random) {
  const uint64_t number = random.Next();
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

otlp::Attribute::Value& AddAttribute(Attributes& attributes, const char* key) {
  otlp::Attribute& attribute = *attributes.Add();
  attribute.set_key(key);
  return *attribute.mutable_value();
}

// A collector rejects a whole export for one string that is not UTF-8.
void AddText(Attributes& attributes, const char* key, std::string_view text) {
  if (text.empty()) return;
  AddAttribute(attributes, key).set_text(IsUtf8(text) ? std::string(text) : Escaped(text));
}

}  // namespace

std::optional<otlp::Span> BeginSpan(std::string_view traceparent, int64_t samples_per_million,
                                    Random& random) {
  const std::optional<Parent> parent = ParseParent(traceparent);
  const auto drawn = [&] {
    return samples_per_million > 0 &&
           std::cmp_less(random.Next() % TracingOptions::kMillion, samples_per_million);
  };
  if (!(parent ? parent->sampled : drawn())) return std::nullopt;
  otlp::Span span;
  span.set_trace_id(parent ? parent->trace_id : RandomId(random) + RandomId(random));
  span.set_span_id(RandomId(random));
  if (parent) span.set_parent_span_id(parent->span_id);
  return span;
}

void EndSpan(const Subject& subject, const Answered& call, WallTime end, otlp::Span& span) {
  const std::string_view name = call.path.substr(1);
  span.set_name(std::string(name));
  span.set_kind(otlp::Span::SERVER);
  span.set_end(Duration(end.time_since_epoch()).count());
  span.set_start(span.end() - (call.handling + call.sending).count());
  if (IsFailure(call.code)) span.mutable_status()->set_code(otlp::Span::Status::ERROR);

  Attributes& attributes = *span.mutable_attributes();
  AddText(attributes, "rpc.system", "grpc");
  AddText(attributes, "rpc.service", name.substr(0, name.find('/')));
  AddText(attributes, "rpc.method", name.substr(name.find('/') + 1));
  AddAttribute(attributes, "rpc.grpc.status_code").set_integer(static_cast<int>(call.code));
  AddText(attributes, "client.address", subject.client.view());
  AddText(attributes, "quorate.user", subject.user.view());
  AddText(attributes, "quorate.key", subject.key.view());
  AddText(attributes, "quorate.range_end", subject.range_end.view());
  for (const auto& [key, bytes] : {std::pair("quorate.request_bytes", call.received_bytes),
                                   {"quorate.response_bytes", call.sent_bytes}}) {
    AddAttribute(attributes, key).set_integer(static_cast<int64_t>(bytes));
  }
  const Breakdown time(call);
  for (const auto& [key, phase] : {std::pair("quorate.queue_ms", time.queue),
                                   {"quorate.quorum_ms", time.quorum},
                                   {"quorate.disk_ms", time.disk},
                                   {"quorate.apply_ms", time.apply},
                                   {"quorate.sending_ms", call.sending}}) {
    AddAttribute(attributes, key).set_number(1000 * Seconds(phase));
  }
}

otlp::ExportRequest ExportOf(const TracingOptions& options, std::vector<otlp::Span> spans) {
  otlp::ExportRequest request;
  otlp::ExportRequest::ResourceSpans& own = *request.add_resource_spans();
  Attributes& attributes = *own.mutable_resource()->mutable_attributes();
  AddText(attributes, "service.name", options.service_name);
  AddText(attributes, "service.instance.id", options.instance_id);
  otlp::ExportRequest::ScopeSpans& scope = *own.add_scope_spans();
  for (otlp::Span& span : spans) *scope.add_spans() = std::move(span);
  return request;
}

}  // namespace quorate::diagnosis
