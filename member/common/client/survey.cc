#include "member/common/client/survey.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "member/common/client/methods.h"

namespace quorate::client {

using admin::v1::InspectResponse;

// What calls touch when they finish, which may be after the survey is gone.
struct Survey::Shared {
  std::mutex mutex;
  std::condition_variable answered;
  int awaited =
      0;  // The calls that the round still waits for: those to members that are not silent.
  std::function<void()> on_return;
};

struct Survey::Line {
  explicit Line(Endpoint to) : endpoint(std::move(to)) {}

  const Endpoint endpoint;
  std::optional<Connection> connection;

  // Guarded by Shared::mutex.
  bool asking = false;
  bool silent = false;
  absl::StatusOr<InspectResponse> last = absl::UnavailableError("not asked yet");
};

Survey::Survey(Dispatcher& dispatcher, Duration deadline, std::function<void()> on_return)
    : dispatcher_(dispatcher), deadline_(deadline), shared_(std::make_shared<Shared>()) {
  shared_->on_return = std::move(on_return);
}

Survey::~Survey() {
  const std::lock_guard lock(shared_->mutex);
  shared_->on_return = nullptr;
}

Survey::Answers Survey::Inspect(const std::map<std::string, Endpoint>& members,
                                const Credentials& credentials) {
  std::erase_if(lines_, [&](const auto& entry) {
    const auto member = members.find(entry.first);
    return member == members.end() || member->second != entry.second->endpoint ||
           credentials != credentials_;
  });
  credentials_ = credentials;

  Answers answers;
  std::vector<std::string> awaited;
  std::unique_lock lock(shared_->mutex);
  for (const auto& [name, endpoint] : members) {
    std::shared_ptr<Line>& line = lines_[name];
    if (line == nullptr) line = std::make_shared<Line>(endpoint);
    if (!line->asking) Ask(line);
    if (line->silent) {
      answers[name] = line->last;
    } else {
      awaited.push_back(name);
      ++shared_->awaited;
    }
  }
  shared_->answered.wait(lock, [&] { return shared_->awaited == 0; });
  for (const std::string& name : awaited) {
    absl::StatusOr<InspectResponse>& last = lines_[name]->last;
    // An answer is never given twice, and an error may be.
    answers[name] = last.ok() ? std::exchange(last, InspectResponse()) : last;
  }
  return answers;
}

const Connection* Survey::ConnectionTo(const std::string& member) const {
  const auto line = lines_.find(member);
  return line == lines_.end() ? nullptr : &*line->second->connection;
}

void Survey::Ask(const std::shared_ptr<Line>& line) {
  // The socket may have died in silence.
  if (!line->last.ok()) line->connection.emplace(dispatcher_, line->endpoint, credentials_);
  line->asking = true;
  line->connection->Start(kInspect, {}, deadline_,
                          [shared = shared_, line](absl::StatusOr<InspectResponse> answer) {
                            const std::lock_guard lock(shared->mutex);
                            const bool returned = line->silent && answer.ok();
                            const bool was_last = !line->silent && --shared->awaited == 0;
                            line->asking = false;
                            line->silent = !answer.ok();
                            line->last = std::move(answer);
                            if (was_last) shared->answered.notify_all();
                            if (returned && shared->on_return) shared->on_return();
                          });
}

}  // namespace quorate::client
