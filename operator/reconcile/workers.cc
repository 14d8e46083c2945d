#include "operator/reconcile/workers.h"

#include <atomic>
#include <thread>
#include <utility>

namespace quorate::reconcile {

void Alarm::Ring() {
  const std::lock_guard lock(mutex_);
  rung_ = true;
  changed_.notify_one();
}

void Alarm::Sleep(Duration longest, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, longest, [this] { return rung_; });
  rung_ = false;
}

class Workers::Worker {
 public:
  Worker(const kube::Key& key, std::string uid, const Start& start)
      : uid_(std::move(uid)), thread_([this, key, start](const std::stop_token& stop) {
          Run(start(key, uid_, stop, [this] { Wake(); }), stop);
          ended_ = true;
        }) {}

  const std::string& uid() const { return uid_; }
  bool ended() const { return ended_; }
  void Wake() { alarm_.Ring(); }
  void RequestStop() { thread_.request_stop(); }

 private:
  void Run(const Pass& pass, const std::stop_token& stop) {
    while (!stop.stop_requested()) alarm_.Sleep(pass(), stop);
  }

  const std::string uid_;
  Alarm alarm_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

Workers::Workers() = default;

Workers::~Workers() { StopAll(); }

void Workers::Keep(const std::map<kube::Key, std::string>& clusters, const Start& start) {
  std::erase_if(stopping_, [](const auto& worker) { return worker->ended(); });
  const std::lock_guard lock(mutex_);
  for (auto& [key, worker] : running_) {
    const auto cluster = clusters.find(key);
    if (cluster != clusters.end() && cluster->second == worker->uid()) continue;
    worker->RequestStop();
    stopping_.push_back(std::move(worker));
  }
  std::erase_if(running_, [](const auto& entry) { return entry.second == nullptr; });
  for (const auto& [key, uid] : clusters) {
    if (!running_.contains(key)) running_[key] = std::make_unique<Worker>(key, uid, start);
  }
}

void Workers::StopAll() {
  Keep({}, nullptr);
  stopping_.clear();
}

void Workers::Wake(const kube::Key& cluster) {
  const std::lock_guard lock(mutex_);
  if (const auto found = running_.find(cluster); found != running_.end()) found->second->Wake();
}

void Workers::WakeAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, worker] : running_) worker->Wake();
}

}  // namespace quorate::reconcile
