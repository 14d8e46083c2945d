#pragma once

#include <functional>

#include "member/common/api/membership.pb.h"
#include "member/common/base/ids.h"

namespace quorate::replica {

class Replica;

// Publishes this member's attributes (name, client URLs, incarnation, format) through a membership
// change, and decides when the member starts to serve. The member serves once the configuration has
// those attributes, and once it has caught up, so that its revision never goes back after a
// restart.
class AttributePublisher {
 public:
  AttributePublisher(Replica& replica, Incarnation incarnation, std::function<void()> on_serving)
      : replica_(replica), incarnation_(incarnation), on_serving_(std::move(on_serving)) {}

  bool serving() const { return serving_; }
  // Call it once in each step. The member does not start to serve while `allowed` is false.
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
