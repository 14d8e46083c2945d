#pragma once

#include <functional>

#include "member/common/api/membership.pb.h"
#include "member/common/base/ids.h"

namespace quorate::replica {

class Replica;

// Decides when a member starts to serve: once it has caught up, so that its revision never goes
// back across a restart, and once the configuration describes it truly. It asks for the change
// that makes it do so.
class AttributePublisher {
 public:
  AttributePublisher(Replica& replica, Incarnation incarnation, std::function<void()> on_serving)
      : replica_(replica), incarnation_(incarnation), on_serving_(std::move(on_serving)) {}

  bool serving() const { return serving_; }
  // Call it once in each step. It holds back until `allowed`.
  void Advance(bool allowed);

 private:
  void CatchUp();
  bool IsUpToDate(const api::Member& recorded) const;
  void Publish();
  void RetryLater();

  Replica& replica_;
  const Incarnation incarnation_;
  const std::function<void()> on_serving_;
  bool busy_ = false;
  bool ready_ = false;
  bool serving_ = false;
};

}  // namespace quorate::replica
