#include "member/common/rpc/keep_alive_call.h"

#include <deque>
#include <optional>

#include "member/common/net/lifetime.h"

namespace quorate::rpc {
namespace {

using etcdserverpb::LeaseKeepAliveRequest;
using etcdserverpb::LeaseKeepAliveResponse;

constexpr size_t kMaxUnanswered = 1024;

class KeepAliveCall final : public StreamHandler {
 public:
  KeepAliveCall(Stream& stream, Renew renew) : stream_(stream), renew_(std::move(renew)) {}

  void OnRequest(google::protobuf::Message& request) override {
    Answer& answer = answers_.emplace_back();
    stream_.HoldInput(answers_.size() >= kMaxUnanswered);
    renew_(static_cast<LeaseKeepAliveRequest&>(request),
           lifetime_.Guard([this, &answer](Answer::value_type response) {
             answer.emplace(std::move(response));
             SendAnswers();
           }));
  }

  void OnHalfClose() override {
    half_closed_ = true;
    SendAnswers();
  }

 private:
  using Answer = std::optional<absl::StatusOr<LeaseKeepAliveResponse>>;

  void SendAnswers() {
    for (; !answers_.empty() && answers_.front(); answers_.pop_front()) {
      const absl::StatusOr<LeaseKeepAliveResponse>& response = *answers_.front();
      if (!response.ok()) return stream_.Finish(response.status());
      stream_.Send(*response);
    }
    stream_.HoldInput(answers_.size() >= kMaxUnanswered);
    if (half_closed_ && answers_.empty()) stream_.Finish(absl::OkStatus());
  }

  Stream& stream_;
  Renew renew_;
  std::deque<Answer> answers_;
  bool half_closed_ = false;
  net::Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<StreamHandler> NewKeepAliveCall(Stream& stream, Renew renew) {
  return std::make_unique<KeepAliveCall>(stream, std::move(renew));
}

}  // namespace quorate::rpc
