#include "member/common/net/event_loop.h"

// Boost 1.74's Asio uses <utility> without including it.
// clang-format off
#include <utility>
// clang-format on

#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "member/common/net/worker.h"

namespace quorate::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Naming the executor's type spares each operation the cost of Asio's polymorphic one.
using AsioExecutor = asio::io_context::executor_type;
using Descriptor = asio::posix::basic_stream_descriptor<AsioExecutor>;
using Timer =
    asio::basic_waitable_timer<Instant::clock, asio::wait_traits<Instant::clock>, AsioExecutor>;

class Context : public asio::io_context {
 public:
  Context() : asio::io_context(/*concurrency_hint=*/1) {}
  void DestroyHandlers() { shutdown(); }
};

// Lets threads that may outlive the loop post tasks to it.
class Mailbox {
 public:
  explicit Mailbox(Context& context) : context_(&context) {}

  void Post(Task task) {
    const std::lock_guard lock(mutex_);
    if (context_ != nullptr) asio::post(*context_, std::move(task));
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    context_ = nullptr;
  }

 private:
  std::mutex mutex_;
  Context* context_;
};

}  // namespace

class EventLoop::State {
 public:
  ~State() { End(); }

  Context& context() { return context_; }
  const std::shared_ptr<Mailbox>& mailbox() { return mailbox_; }
  bool ended() const { return ended_; }

  void Defer(Task task) { Enqueue(deferred_, std::move(task)); }
  void AtEndOfTurn(Task task) { Enqueue(last_, std::move(task)); }

  Worker& worker(WorkerQueue queue) {
    std::optional<Worker>& worker = workers_.at(static_cast<size_t>(queue));
    return worker ? *worker : worker.emplace();
  }

  void OnSignals(std::initializer_list<int> signals, std::function<void()> handler) {
    signals_ = std::make_unique<asio::signal_set>(context_);
    for (const int signal : signals) signals_->add(signal);
    on_signal_ = std::move(handler);
    AwaitSignal();
  }

  void End() {
    if (std::exchange(ended_, true)) return;
    for (std::optional<Worker>& worker : workers_) worker.reset();
    mailbox_->Close();
    context_.DestroyHandlers();
    deferred_.clear();
    last_.clear();
  }

 private:
  void Enqueue(std::vector<Task>& queue, Task task) {
    if (ended_) return;
    queue.push_back(std::move(task));
    if (!turn_scheduled_) ScheduleTurn();
  }

  // Asio runs a posted handler after those of all the sockets that it has found ready.
  void ScheduleTurn() {
    turn_scheduled_ = true;
    asio::post(context_, Task([this] { FinishTurn(); }));
  }

  void FinishTurn() {
    RunBatch(deferred_);
    RunBatch(last_);
    turn_scheduled_ = false;
    if (!deferred_.empty() || !last_.empty()) ScheduleTurn();
  }

  // What the batch adds to its own queue waits for the next turn, so that input is never starved.
  void RunBatch(std::vector<Task>& queue) {
    batch_.swap(queue);
    for (Task& task : batch_) std::exchange(task, nullptr)();
    batch_.clear();
  }

  void AwaitSignal() {
    signals_->async_wait([this](const error_code& error, int /*signal*/) {
      if (error) return;
      on_signal_();
      AwaitSignal();
    });
  }

  Context context_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>(context_);
  std::unique_ptr<asio::signal_set> signals_;
  std::function<void()> on_signal_;
  std::array<std::optional<Worker>, kWorkerQueueCount> workers_;
  std::vector<Task> deferred_;
  std::vector<Task> last_;
  std::vector<Task> batch_;
  bool turn_scheduled_ = false;
  bool ended_ = false;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

// End the loop here, while the tasks' destructors can still use `state_`.
EventLoop::~EventLoop() { state_->End(); }

void EventLoop::Run() {
  const auto keep_running = asio::make_work_guard(state_->context().get_executor());
  state_->context().run();
  state_->End();
}

void EventLoop::Stop() { state_->context().stop(); }

void EventLoop::Defer(Task task) { state_->Defer(std::move(task)); }

void EventLoop::AtEndOfTurn(Task task) { state_->AtEndOfTurn(std::move(task)); }

void EventLoop::After(Duration delay, Task task) {
  if (state_->ended()) return;
  auto owned = std::make_unique<Timer>(state_->context().get_executor(), delay);
  Timer& timer = *owned;
  timer.async_wait([owned = std::move(owned),
                    task = std::move(task)](const error_code& /*error*/) mutable { task(); });
}

void EventLoop::Offload(WorkerQueue queue, Task work, Task done) {
  if (state_->ended()) return;
  state_->worker(queue).Add([this, work = std::move(work), done = std::move(done)]() mutable {
    work();
    // `work` is posted back too, so that what it captured is destroyed on the loop.
    Post([work = std::move(work), done = std::move(done)]() mutable { done(); });
  });
}

void EventLoop::OffloadDetached(Task work, Task done) {
  std::thread([mailbox = state_->mailbox(), work = std::move(work),
               done = std::move(done)]() mutable {
    work();
    mailbox->Post(std::move(done));
  }).detach();
}

void EventLoop::Post(Task task) { state_->mailbox()->Post(std::move(task)); }

void EventLoop::OnSignals(std::initializer_list<int> signals, std::function<void()> handler) {
  state_->OnSignals(signals, std::move(handler));
}

struct Poller::State : std::enable_shared_from_this<State> {
  State(const AsioExecutor& executor, int number) : descriptor(executor, number) {}

  void Wait(Descriptor::wait_type event, Task task) {
    descriptor.async_wait(event, [self = shared_from_this(),
                                  task = std::move(task)](const error_code& /*error*/) mutable {
      if (self->descriptor.is_open()) task();
    });
  }

  Descriptor descriptor;
};

Poller::Poller(EventLoop& loop, int descriptor)
    : state_(std::make_shared<State>(loop.state_->context().get_executor(), descriptor)) {}

Poller::~Poller() { state_->descriptor.release(); }

void Poller::WhenReadable(Task task) { state_->Wait(Descriptor::wait_read, std::move(task)); }

void Poller::WhenWritable(Task task) { state_->Wait(Descriptor::wait_write, std::move(task)); }

}  // namespace quorate::net
