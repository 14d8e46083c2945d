#include "operator/kube/events.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "member/common/base/log.h"
#include "member/common/base/utf8.h"
#include "operator/kube/micro_time.h"

namespace quorate::kube {
namespace {

// Kubernetes refuses an Event with a longer field.
constexpr size_t kMaxNote = 1024;
constexpr size_t kMaxWord = 128;
// The server truncates a generateName to this length, but validates it before truncating.
constexpr size_t kMaxNamePrefix = 57;

// A note may quote any bytes, and JSON holds only UTF-8.
std::string FitNote(const std::string& note) {
  const Json text = Json::parse(Json(note).dump(-1, ' ', false, Json::error_handler_t::replace));
  return std::string(CutUtf8(text.get_ref<const std::string&>(), kMaxNote));
}

std::string NamePrefix(const std::string& name) {
  const std::string start = name.substr(0, kMaxNamePrefix);
  return start.substr(0, start.find_last_not_of(".-") + 1) + "-";
}

}  // namespace

EventRecorder::EventRecorder(const Client& client, const Clock& clock, std::string controller,
                             std::string instance)
    : client_(client),
      clock_(clock),
      controller_(std::move(controller)),
      instance_(std::move(instance)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void EventRecorder::Record(const Event& event) {
  Json object;
  object["metadata"]["namespace"] = event.key.ns.empty() ? "default" : event.key.ns;
  object["metadata"]["generateName"] = NamePrefix(event.key.name);
  object["regarding"] = {{"apiVersion", event.kind.api_version},
                         {"kind", event.kind.name},
                         {"namespace", event.key.ns},
                         {"name", event.key.name},
                         {"uid", event.uid}};
  object["eventTime"] = MicroTime(clock_.Wall());
  object["reportingController"] = controller_;
  object["reportingInstance"] = CutUtf8(instance_, kMaxWord);
  object["type"] = event.warning ? "Warning" : "Normal";
  object["reason"] = CutUtf8(event.reason, kMaxWord);
  object["action"] = CutUtf8(event.action, kMaxWord);
  object["note"] = FitNote(event.note);

  const std::lock_guard lock(mutex_);
  if (queue_.size() >= kQueueLimit) {
    LogWarning("event dropped, too many are waiting reason={}", event.reason);
    return;
  }
  queue_.push_back(std::make_shared<const Json>(std::move(object)));
  queued_.notify_one();
}

void EventRecorder::Run(const std::stop_token& stop) {
  ClientOptions options = client_.options();
  options.stop = stop;
  // A former leader may still report what it did.
  options.may_write = nullptr;
  const Client client = client_.With(options);
  while (const Object event = Next(stop)) {
    const absl::Status status = client.Create(kEvent, *event).status();
    if (status.ok() || stop.stop_requested()) continue;
    LogWarning("event dropped reason={} cause={}", TextAt(*event, "/reason"), Message(status));
  }
}

Object EventRecorder::Next(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  queued_.wait(lock, stop, [this] { return !queue_.empty(); });
  if (stop.stop_requested()) return nullptr;
  Object event = std::move(queue_.front());
  queue_.pop_front();
  return event;
}

}  // namespace quorate::kube
