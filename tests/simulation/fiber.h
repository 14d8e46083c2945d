#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>
#include <memory>

namespace quorate::simulation {

// Runs blocking code on a stack of its own, within the simulation's one thread. The fiber runs only
// inside Resume, so the order of events stays deterministic.
class Fiber {
 public:
  // `body` starts at the first Resume. It must not catch exceptions with `catch (...)`.
  explicit Fiber(std::function<void()> body);
  // Unwinds a suspended body, which then runs only its destructors. Call it from outside the fiber.
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // From outside the fiber: runs the body until it suspends or returns.
  void Resume();
  // From inside the fiber: returns at the next Resume.
  void Suspend();

 private:
  enum class State { kNew, kRunning, kSuspended, kFinished };
  // What the sanitizers need to know about a stack.
  struct Context {
    ucontext_t registers{};
    const void* stack = nullptr;
    size_t stack_bytes = 0;
    void* tsan_fiber = nullptr;
  };

  static void Enter();
  void Switch(Context& from, Context& to);

  const std::function<void()> body_;
  const std::unique_ptr<char[]> stack_;
  Context inside_;
  Context outside_;
  State state_ = State::kNew;
  bool unwinding_ = false;
};

}  // namespace quorate::simulation
