#include "member/common/base/log_writer.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

namespace quorate {

bool WriteLine(int descriptor, std::string_view line) {
  while (!line.empty()) {
    const ssize_t written = write(descriptor, line.data(), line.size());
    if (written > 0) {
      line.remove_prefix(written);
    } else if (written < 0 && errno == EAGAIN) {
      // Another process that shares the descriptor may have made it non-blocking.
      pollfd room{.fd = descriptor, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (written == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

absl::StatusOr<std::shared_ptr<LogWriter>> LogWriter::Start(Open open, DescribeLoss describe_loss,
                                                            Duration timeout, size_t max_bytes) {
  auto writer = std::make_shared<LogWriter>();
  writer->max_bytes_ = max_bytes;
  // The thread inherits the mask, and so never receives a signal that the program waits for.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(&LogWriter::Run, writer, std::move(open), std::move(describe_loss)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  std::unique_lock lock(writer->mutex_);
  writer->changed_.wait_for(lock, timeout, [&] { return writer->opened_.has_value(); });
  QUORATE_RETURN_IF_ERROR(writer->opened_.value_or(absl::OkStatus()));
  return writer;
}

void LogWriter::Add(std::string text, uint64_t lines) {
  const std::lock_guard lock(mutex_);
  bytes_ += text.size();
  unwritten_ += lines;
  lines_.push_back({std::move(text), lines});
  TrimLocked(max_bytes_);
  changed_.notify_all();
}

bool LogWriter::AwaitWritten(Instant deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [this] { return lines_.empty() && !writing_; });
}

void LogWriter::Trim(size_t bytes) {
  const std::lock_guard lock(mutex_);
  TrimLocked(bytes);
}

void LogWriter::TrimLocked(size_t bytes) {
  for (; bytes_ > bytes && lines_.size() > 1; lines_.pop_front()) {
    bytes_ -= lines_.front().text.size();
    dropped_ += lines_.front().count;
    lost_ += lines_.front().count;
    unwritten_ -= lines_.front().count;
  }
}

void LogWriter::Run(const Open& open, const DescribeLoss& describe_loss) {
  const absl::StatusOr<WriteLogLine> write = open();
  std::unique_lock lock(mutex_);
  opened_ = write.status();
  changed_.notify_all();
  while (write.ok()) {
    changed_.wait(lock, [this] { return !lines_.empty(); });
    const Lines next = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= next.text.size();
    uint64_t lost = std::exchange(dropped_, 0);
    writing_ = true;
    lock.unlock();
    if (lost > 0 && (*write)(describe_loss(lost))) lost = 0;
    if (!(*write)(next.text)) {
      lost += next.count;
      lost_ += next.count;
    }
    unwritten_ -= next.count;
    lock.lock();
    dropped_ += lost;
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace quorate
