#include "operator/kube/response_buffer.h"

#include <utility>

namespace quorate::kube {
namespace {

constexpr int kHttpOk = 200;

}  // namespace

absl::Status DeliverLines(std::string& text, const HttpRequest& request) {
  size_t start = 0;
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
    QUORATE_RETURN_IF_ERROR(request.on_line(std::string_view(text).substr(start, end - start)));
    start = end + 1;
  }
  text.erase(0, start);
  return absl::OkStatus();
}

void ResponseBuffer::PutHead(int code, Duration retry_after) {
  const std::lock_guard lock(mutex_);
  arrived_.part.code = code;
  arrived_.part.retry_after = retry_after;
  changed_.notify_one();
}

void ResponseBuffer::PutBody(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  arrived_.part.body += bytes;
  changed_.notify_one();
}

void ResponseBuffer::PutEnd(absl::Status outcome) {
  const std::lock_guard lock(mutex_);
  arrived_.end = std::move(outcome);
  changed_.notify_one();
}

absl::StatusOr<ResponseBuffer::Arrived> ResponseBuffer::Take(const HttpRequest& request,
                                                             Instant deadline) {
  std::unique_lock lock(mutex_);
  HttpResponse& part = arrived_.part;
  const bool has_data = changed_.wait_until(lock, request.stop, deadline, [&] {
    return arrived_.end || (part.code != 0 && !part.body.empty());
  });
  if (request.stop.stop_requested()) return absl::CancelledError("stopping");
  if (!has_data) {
    return absl::UnavailableError(fmt::format("the API server did not finish its answer in {} ms",
                                              Milliseconds(request.timeout)));
  }
  return Arrived{{part.code, part.retry_after, std::exchange(part.body, {})}, arrived_.end};
}

absl::StatusOr<HttpResponse> ResponseBuffer::Collect(const HttpRequest& request) {
  const Instant deadline = std::chrono::steady_clock::now() + request.timeout;
  std::string body;
  while (true) {
    QUORATE_ASSIGN_OR_RETURN(const Arrived arrived, Take(request, deadline));
    body += arrived.part.body;
    if (request.on_line && arrived.part.code == kHttpOk) {
      QUORATE_RETURN_IF_ERROR(DeliverLines(body, request));
    }
    if (!arrived.end) continue;
    QUORATE_RETURN_IF_ERROR(*arrived.end);
    return HttpResponse{arrived.part.code, arrived.part.retry_after, std::move(body)};
  }
}

}  // namespace quorate::kube
