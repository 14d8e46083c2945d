#include "operator/main/workers.h"

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

#include "member/common/base/check_throws.h"
#include "member/common/base/log.h"
#include "operator/kube/backoff.h"

namespace quorate::main {

void Wakeup::Notify() {
  const std::lock_guard lock(mutex_);
  notified_ = true;
  changed_.notify_one();
}

void Wakeup::Sleep(Duration longest, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, longest, [this] { return notified_; });
  notified_ = false;
}

class Workers::Worker {
 public:
  Worker(const kube::Key& key, std::string uid, const Start& start)
      : uid_(std::move(uid)), thread_([this, key, start](const std::stop_token& stop) {
          Run(key, start, stop);
          ended_ = true;
        }) {}

  const std::string& uid() const { return uid_; }
  bool ended() const { return ended_; }
  void Wake() { wakeup_.Notify(); }
  void RequestStop() { thread_.request_stop(); }

 private:
  // A bug that one cluster triggers must not end the process that serves all the others.
  void Run(const kube::Key& key, const Start& start, const std::stop_token& stop) {
    const ThrowOnFailedCheck throw_on_failed_check;
    for (int failures = 1; !stop.stop_requested(); ++failures) {
      try {
        const Pass pass = start(key, uid_, stop, [this] { Wake(); });
        while (!stop.stop_requested()) wakeup_.Sleep(pass(), stop);
      } catch (const std::exception& error) {
        LogWarning("worker failed, will restart cluster={}/{} cause={}", key.ns, key.name,
                   error.what());
        kube::Sleep(kube::Backoff(failures), stop);
      }
    }
  }

  const std::string uid_;
  Wakeup wakeup_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

Workers::Workers() = default;

Workers::~Workers() { StopAll(); }

void Workers::Sync(const std::map<kube::Key, std::string>& clusters, const Start& start) {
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
  Sync({}, nullptr);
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

}  // namespace quorate::main
