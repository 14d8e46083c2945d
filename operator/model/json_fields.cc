#include "operator/model/json_fields.h"

#include <absl/time/time.h>

namespace quorate::model {

std::string TextAt(const Json& object, const char* pointer) {
  return At(object, pointer, std::string());
}

std::chrono::seconds DurationAt(const Json& object, const char* pointer,
                                std::chrono::seconds absent) {
  return std::chrono::floor<std::chrono::seconds>(MillisecondsAt(object, pointer, absent));
}

std::chrono::milliseconds MillisecondsAt(const Json& object, const char* pointer,
                                         std::chrono::milliseconds absent) {
  const std::string text = At(object, pointer, absl::FormatDuration(absl::FromChrono(absent)));
  const std::optional<std::chrono::milliseconds> duration = ParseDuration(text);
  if (!duration) {
    throw std::invalid_argument(fmt::format("\"{}\" is not a duration such as 5m", text));
  }
  return *duration;
}

std::optional<SecretKey> SecretKeyAt(const Json& object, const char* pointer) {
  const Json reference = At(object, pointer, Json());
  if (reference.is_null()) return std::nullopt;
  return SecretKey{.name = reference.at("name"), .key = reference.value("key", "password")};
}

PreciseTime ReadPreciseTime(const Json& json) {
  const std::optional<PreciseTime> time = ParseTime(json.get<std::string>());
  if (!time) throw std::invalid_argument(json.dump() + " is not a time");
  return *time;
}

Time ReadTime(const Json& json) {
  return std::chrono::floor<std::chrono::seconds>(ReadPreciseTime(json));
}

Json ShowPoint(const Point& point) {
  Json json = {{"revision", point.revision}};
  if (point.time != PreciseTime()) json["time"] = WriteTime(point.time);
  return json;
}

Json ShowCondition(const Condition& condition, const Json& resource, Time now) {
  std::string since = WriteTime(now);
  for (const Json& old : At(resource, "/status/conditions", Json::array())) {
    if (TextAt(old, "/type") == condition.type && TextAt(old, "/status") == condition.status) {
      since = old.value("lastTransitionTime", since);
    }
  }
  return {{"type", condition.type},
          {"status", condition.status},
          {"reason", condition.reason},
          {"message", condition.message},
          {"lastTransitionTime", since},
          {"observedGeneration", At(resource, "/metadata/generation", int64_t{0})}};
}

}  // namespace quorate::model
