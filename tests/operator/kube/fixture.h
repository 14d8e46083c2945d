#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tests/fakes/api_server/api_server.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"

namespace quorate::kube {

using namespace std::chrono_literals;
using enum absl::StatusCode;
using api_server::ApiServer;
using api_server::Failure;
using api_server::Request;
using api_server::Response;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

inline const Response kCut{.end = Response::End::kCut};
inline const Response kSilence{.end = Response::End::kSilence};

inline bool IsWatch(const Request& request) { return request.Query("watch") == "true"; }

inline Json Named(const std::string& name, const std::string& ns = "ns") {
  return {{"metadata", {{"namespace", ns}, {"name", name}}}};
}

// A list that several threads add to.
template <typename T>
class Log {
 public:
  void Add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }
  std::vector<T> All() const {
    const std::lock_guard lock(mutex_);
    return items_;
  }
  bool Reaches(size_t size) const {
    return Eventually([&] { return All().size() >= size; });
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> items_;
};

// Moves only when told to.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(WallTime start = WallTime(1'800'000'000s)) : start_(start) {}

  Instant Now() const override { return Instant(elapsed_.load()); }
  WallTime Wall() const override { return start_ + elapsed_.load(); }
  void Advance(Duration by) { elapsed_ = elapsed_.load() + by; }

 private:
  const WallTime start_;
  std::atomic<Duration> elapsed_{};
};

class KubeTest : public testing::Test {
 protected:
  // Waits are recorded and skipped, and no timeout expires by accident.
  ClientOptions Options() {
    return {.timeout = 10min,
            .watch_length = 10min,
            .sleep = [this](Duration wait, const std::stop_token& stop) {
              waits_.Add(wait);
              Sleep(2ms, stop);
            }};
  }

  // The next `times` requests that `matches` accepts get `response`.
  void RespondWith(int times, const Response& response,
                   const std::function<bool(const Request&)>& matches = nullptr) {
    const auto left = std::make_shared<std::atomic<int>>(times);
    server_.Intercept([=](const Request& request) -> std::optional<Response> {
      if ((matches && !matches(request)) || --*left < 0) return std::nullopt;
      return response;
    });
  }

  Json Create(const Json& object) { return client_.Create(kPod, object).value(); }

  Log<Duration> waits_;
  ManualClock clock_;
  ApiServer server_;
  Client client_ = server_.NewClient(Options());
};

}  // namespace quorate::kube
