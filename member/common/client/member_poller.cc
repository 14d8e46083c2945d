#include "member/common/client/member_poller.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "member/common/client/methods.h"

namespace quorate::client {

using admin::v1::InspectResponse;

// The state that calls update when they finish, which may be after the poller is destroyed.
struct MemberPoller::Shared {
  std::mutex mutex;
  std::condition_variable responded;
  // How many calls the round still waits for: those to members that are not silent.
  int awaited = 0;
  std::function<void()> on_return;
};

struct MemberPoller::Target {
  explicit Target(Endpoint to) : endpoint(std::move(to)) {}

  const Endpoint endpoint;
  std::optional<Connection> connection;

  // Guarded by Shared::mutex.
  bool in_flight = false;
  bool silent = false;
  absl::StatusOr<InspectResponse> last = absl::UnavailableError("not asked yet");
};

MemberPoller::MemberPoller(Dispatcher& dispatcher, Duration deadline,
                           std::function<void()> on_return)
    : dispatcher_(dispatcher), deadline_(deadline), shared_(std::make_shared<Shared>()) {
  shared_->on_return = std::move(on_return);
}

MemberPoller::~MemberPoller() {
  const std::lock_guard lock(shared_->mutex);
  shared_->on_return = nullptr;
}

MemberPoller::Responses MemberPoller::Inspect(const std::map<std::string, Endpoint>& members,
                                              const Credentials& credentials) {
  std::erase_if(targets_, [&](const auto& entry) {
    const auto member = members.find(entry.first);
    return member == members.end() || member->second != entry.second->endpoint ||
           credentials != credentials_;
  });
  credentials_ = credentials;

  Responses responses;
  std::vector<std::string> awaited;
  std::unique_lock lock(shared_->mutex);
  for (const auto& [name, endpoint] : members) {
    std::shared_ptr<Target>& target = targets_[name];
    if (target == nullptr) target = std::make_shared<Target>(endpoint);
    if (!target->in_flight) StartInspect(target);
    if (target->silent) {
      responses[name] = target->last;
    } else {
      awaited.push_back(name);
      ++shared_->awaited;
    }
  }
  shared_->responded.wait(lock, [&] { return shared_->awaited == 0; });
  for (const std::string& name : awaited) {
    absl::StatusOr<InspectResponse>& last = targets_[name]->last;
    // A response is returned only once, but an error may be returned again.
    responses[name] = last.ok() ? std::exchange(last, InspectResponse()) : last;
  }
  return responses;
}

const Connection* MemberPoller::ConnectionTo(const std::string& member) const {
  const auto target = targets_.find(member);
  return target == targets_.end() ? nullptr : &*target->second->connection;
}

void MemberPoller::StartInspect(const std::shared_ptr<Target>& target) {
  // Reconnect after an error: the socket may be dead without having been closed.
  if (!target->last.ok()) target->connection.emplace(dispatcher_, target->endpoint, credentials_);
  target->in_flight = true;
  target->connection->Start(kInspect, {}, deadline_,
                            [shared = shared_, target](absl::StatusOr<InspectResponse> response) {
                              const std::lock_guard lock(shared->mutex);
                              const bool returned = target->silent && response.ok();
                              const bool was_last = !target->silent && --shared->awaited == 0;
                              target->in_flight = false;
                              target->silent = !response.ok();
                              target->last = std::move(response);
                              if (was_last) shared->responded.notify_all();
                              if (returned && shared->on_return) shared->on_return();
                            });
}

}  // namespace quorate::client
