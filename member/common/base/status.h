// Abseil's Status, and what makes it comfortable to use with fmt and std::string_view.
#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace quorate {

// Receives the result of a call that finishes later. It is called exactly once.
template <typename T>
using Reply = absl::AnyInvocable<void(absl::StatusOr<T>)>;
using Done = absl::AnyInvocable<void(absl::Status)>;

// Returns a Reply that forwards an error to `reply` unchanged, and a value through `convert`.
template <typename From, typename To, typename Convert>
Reply<From> Then(Reply<To> reply, Convert convert) {
  return
      [reply = std::move(reply), convert = std::move(convert)](absl::StatusOr<From> from) mutable {
        if (!from.ok()) return reply(from.status());
        reply(convert(*std::move(from)));
      };
}

// Returns a Done that calls `reply` with its error, or with `response` on success.
template <typename Response>
Done ThenReply(Reply<Response> reply, Response response = {}) {
  return [reply = std::move(reply), response = std::move(response)](absl::Status status) mutable {
    if (!status.ok()) return reply(std::move(status));
    reply(std::move(response));
  };
}

// Debian's Abseil has a string_view of its own, which does not convert.
inline std::string_view StdView(absl::string_view text) { return {text.data(), text.size()}; }
inline absl::string_view AbslView(std::string_view text) { return {text.data(), text.size()}; }

inline std::string_view Message(const absl::Status& status) { return StdView(status.message()); }

}  // namespace quorate

#define QUORATE_RETURN_IF_ERROR(expression)                                 \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#define QUORATE_JOIN_AGAIN(a, b) a##b
#define QUORATE_JOIN(a, b) QUORATE_JOIN_AGAIN(a, b)

// QUORATE_ASSIGN_OR_RETURN(const std::string text, disk.Read(path));
#define QUORATE_ASSIGN_OR_RETURN(declaration, expression)                                     \
  auto QUORATE_JOIN(result_, __LINE__) = (expression);                                        \
  if (!QUORATE_JOIN(result_, __LINE__).ok()) return QUORATE_JOIN(result_, __LINE__).status(); \
  declaration = *std::move(QUORATE_JOIN(result_, __LINE__))
