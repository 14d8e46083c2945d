// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <gmock/gmock.h>

#include "member/common/base/status.h"

namespace quorate {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }

template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_THAT(result, Fails(absl::StatusCode::kNotFound, "part of the message"));
MATCHER_P2(Fails, code, part, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << "which is " << status;
  return status.code() == code && Message(status).find(part) != std::string_view::npos;
}

}  // namespace quorate

#define ASSERT_OK(expression) ASSERT_EQ(::quorate::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::quorate::StatusOf(expression), absl::OkStatus())
