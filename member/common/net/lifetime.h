#pragma once

#include <memory>
#include <utility>

namespace quorate::net {

// A member that lets its owner hand out callbacks which may outlive it.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  // A callback that calls `function`, or does nothing once this object is gone.
  template <typename Function>
  auto Guard(Function function) const {
    return [alive = std::weak_ptr(token_), function = std::move(function)](auto&&... args) mutable {
      if (!alive.expired()) function(std::forward<decltype(args)>(args)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace quorate::net
