#pragma once

namespace quorate {

// While this object exists, a QUORATE_CHECK that fails on the same thread throws std::logic_error
// instead of aborting. Use it only on a thread that stores no data and can start over, such as the
// operator's thread for one cluster.
class ThrowOnFailedCheck {
 public:
  ThrowOnFailedCheck() { ++depth_; }
  ~ThrowOnFailedCheck() { --depth_; }
  ThrowOnFailedCheck(const ThrowOnFailedCheck&) = delete;
  ThrowOnFailedCheck& operator=(const ThrowOnFailedCheck&) = delete;

  static bool IsActive() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace quorate
