#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "operator/kube/http.h"

namespace quorate::kube {

// Passes each complete line in `text` to the request's on_line. An incomplete last line stays in
// `text`.
absl::Status DeliverLines(std::string& text, const HttpRequest& request);

// Passes one response from the HTTP library's thread to the caller's thread. The caller blocks only
// here, so its timeout and stop token work whatever the library or the network does.
class ResponseBuffer {
 public:
  void PutHead(int code, Duration retry_after);
  // May be called before PutHead.
  void PutBody(std::string_view bytes);
  void PutEnd(absl::Status outcome);

  // The blocking part of Http::Send: waits for the response.
  absl::StatusOr<HttpResponse> Collect(const HttpRequest& request);

 private:
  struct Arrived {
    HttpResponse part;  // Its body holds only what was not taken yet.
    std::optional<absl::Status> end;
  };

  absl::StatusOr<Arrived> Take(const HttpRequest& request, Instant deadline);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Arrived arrived_;
};

}  // namespace quorate::kube
