#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "member/backup/bucket/open.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/support/matchers.h"

namespace quorate::bucket {

using enum absl::StatusCode;

inline std::string Noise(machines::SeededRandom& dice, size_t size) {
  std::string bytes(size + sizeof(uint64_t), '\0');
  for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
    const uint64_t word = dice.Next();
    std::memcpy(&bytes[i], &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

inline absl::Status Store(Bucket& bucket, const std::string& key, std::string_view bytes) {
  const std::unique_ptr<Upload> upload = bucket.Put(key);
  QUORATE_RETURN_IF_ERROR(upload->Write(bytes));
  return upload->Finish();
}

inline absl::StatusOr<std::string> Load(Bucket& bucket, const std::string& key) {
  std::string bytes;
  QUORATE_RETURN_IF_ERROR(bucket.Get(key, [&bytes](std::string_view piece) {
    bytes += piece;
    return absl::OkStatus();
  }));
  return bytes;
}

inline std::vector<std::string> KeysOf(const absl::StatusOr<std::vector<ListedObject>>& listing) {
  EXPECT_OK(listing);
  std::vector<std::string> keys;
  for (const ListedObject& object : listing.value_or(std::vector<ListedObject>()))
    keys.push_back(object.key);
  return keys;
}

// Neither the developer's credentials and proxies nor those of an earlier test may have an effect.
inline void ClearVariables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (name.starts_with("AWS_")) names.push_back(name);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
  setenv("no_proxy", "*", 1);
}

inline absl::StatusOr<std::vector<ListedObject>> ListAll(Bucket& bucket, const std::string& start,
                                                         const std::string& after) {
  std::vector<ListedObject> all;
  QUORATE_RETURN_IF_ERROR(bucket.List(start, after, [&](const ListedObject& object) {
    all.push_back(object);
    return true;
  }));
  return all;
}

}  // namespace quorate::bucket
