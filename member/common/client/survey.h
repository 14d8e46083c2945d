#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "member/common/api/admin.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

// Inspects a set of members again and again, all at once. Use it from one thread.
//
// A dead member costs one deadline and not one in every round: once it has failed to answer, it is
// still asked, but no round waits for it until it has answered again.
class Survey {
 public:
  using Answers = std::map<std::string, absl::StatusOr<admin::v1::InspectResponse>>;

  // `on_return` says that a silent member has answered, so that a new round would hear it. It runs
  // on the dispatcher's thread, and never after the destructor.
  Survey(Dispatcher& dispatcher, Duration deadline, std::function<void()> on_return);
  ~Survey();

  // One result for each of `members`. An answer was given during this call; the error of a silent
  // member may be older.
  Answers Inspect(const std::map<std::string, Endpoint>& members, const Credentials& credentials);

  // The connection to a member of the last round, or null. It is valid until the next round.
  const Connection* ConnectionTo(const std::string& member) const;

 private:
  struct Line;
  struct Shared;

  void Ask(const std::shared_ptr<Line>& line);

  Dispatcher& dispatcher_;
  const Duration deadline_;
  const std::shared_ptr<Shared> shared_;
  Credentials credentials_;
  std::map<std::string, std::shared_ptr<Line>> lines_;
};

}  // namespace quorate::client
