#pragma once

#include <memory>
#include <utility>

namespace quorate::net {

// Make this a data member of a class, so that the class can hand out callbacks that may outlive it.
class LifetimeToken {
 public:
  LifetimeToken() = default;
  LifetimeToken(const LifetimeToken&) = delete;
  LifetimeToken& operator=(const LifetimeToken&) = delete;

  // Returns a callback that calls `function`, or does nothing once this token is destroyed.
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
