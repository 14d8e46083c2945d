// Single fields as Kubernetes stores them, for the files of this folder. The readers throw, and the
// function that reads a whole object turns that into a Status.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "operator/model/json.h"
#include "operator/model/names.h"

namespace quorate::model {

template <typename T>
T At(const Json& object, const char* pointer, const T& absent) {
  const Json::json_pointer path(pointer);
  return object.contains(path) && !object[path].is_null() ? object[path].get<T>() : absent;
}

std::string TextAt(const Json& object, const char* pointer);
std::chrono::seconds DurationAt(const Json& object, const char* pointer,
                                std::chrono::seconds absent);
std::chrono::milliseconds MillisecondsAt(const Json& object, const char* pointer,
                                         std::chrono::milliseconds absent);
std::optional<SecretKey> SecretKeyAt(const Json& object, const char* pointer);

template <typename T>
std::optional<T> ReadIfPresent(const Json& object, const char* pointer, T (*read)(const Json&)) {
  const Json json = At(object, pointer, Json());
  return json.is_null() ? std::nullopt : std::optional(read(json));
}

// From RFC 3339, in any time zone.
PreciseTime ReadPreciseTime(const Json& json);
Time ReadTime(const Json& json);

template <typename Id>
Id ReadId(const Json& json) {
  const std::optional<uint64_t> id = ParseHex(json.get<std::string>());
  if (!id) throw std::invalid_argument(json.dump() + " is not an id");
  return Id{*id};
}

// The value, up to `kLast`, for which Name gives this word.
template <auto kLast>
auto ReadName(const Json& json) {
  for (uint64_t i = 0; i <= Raw(kLast); ++i) {
    const auto value = static_cast<decltype(kLast)>(i);
    if (Name(value) == json.get<std::string>()) return value;
  }
  throw std::invalid_argument(json.dump() + " is not a known name");
}

template <typename T>
Json WriteAll(const std::vector<T>& items, Json (*write)(const T&)) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(write(item));
  return list;
}

template <typename T>
std::vector<T> ReadAll(const Json& list, T (*read)(const Json&)) {
  std::vector<T> items;
  for (const Json& item : list) items.push_back(read(item));
  return items;
}

// The point's revision and time, which is all that a status shows.
Json ShowPoint(const Point& point);

// For the status of `resource`. A condition whose status is unchanged keeps its lastTransitionTime.
Json ShowCondition(const Condition& condition, const Json& resource, Time now);

}  // namespace quorate::model
