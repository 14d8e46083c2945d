#include "member/diagnosis/traffic.h"

#include <map>

#include "member/diagnosis/prefixes.h"

namespace quorate::diagnosis {
namespace {

using admin::v1::TopRequest;
using admin::v1::TopResponse;

void Encode(std::string_view name, const Load& load, TopResponse::Row& row) {
  row.set_name(std::string(name));
  row.set_requests(load.requests);
  row.set_refused(load.refused);
  row.set_failed(load.failed);
  row.set_received_bytes(load.received_bytes);
  row.set_sent_bytes(load.sent_bytes);
  row.set_time_us(load.time / std::chrono::microseconds(1));
}

void AddByPrefix(std::string_view key, const Load& load, HeavyHitters& prefixes) {
  size_t length = NextPrefix(key, 0);
  if (length == 0 && !key.empty()) prefixes.Add(key, load);
  for (int level = 0; level < Traffic::kPrefixLevels && length > 0; ++level) {
    prefixes.Add(key.substr(0, length), load);
    length = NextPrefix(key, length);
  }
}

}  // namespace

void Traffic::Add(const Subject& subject, const Load& load, Instant now) {
  const int64_t number = SliceNumber(now);
  std::unique_ptr<Slice>& slice = slices_[number % kSlices];
  if (slice == nullptr || slice->number < number) {
    slice = std::make_unique<Slice>();
    slice->number = number;
  }
  slice->total += load;
  slice->by[TopRequest::USER].Add(subject.user.view(), load);
  slice->by[TopRequest::CLIENT].Add(subject.client.view(), load);
  AddByPrefix(subject.key.view(), load, slice->by[TopRequest::PREFIX]);
}

void Traffic::Report(TopRequest::By by, Instant now, TopResponse& response) const {
  const int64_t first = std::max<int64_t>(SliceNumber(now) - kSlices + 1, 0);
  response.set_window_ms(Milliseconds(now - start_ - first * kSliceTime));
  Load total;
  std::map<std::string_view, Load> loads;
  for (const std::unique_ptr<Slice>& slice : slices_) {
    if (slice == nullptr || slice->number < first) continue;
    total += slice->total;
    slice->by.at(by).Visit([&](std::string_view name, const Load& load) { loads[name] += load; });
  }
  Encode("", total, *response.mutable_total());
  for (const auto& [name, load] : loads) Encode(name, load, *response.add_rows());
}

}  // namespace quorate::diagnosis
