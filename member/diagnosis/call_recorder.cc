#include "member/diagnosis/call_recorder.h"

#include "member/common/api/auth.pb.h"
#include "member/common/base/escape.h"
#include "member/common/base/log.h"

namespace quorate::diagnosis {
namespace {

using Code = absl::StatusCode;
using Method = rpc::Router::Method;

void CountOutcome(const absl::Status& status, Load& load) {
  if (status.ok() || absl::IsCancelled(status)) return;
  ++(IsFailure(status) ? load.failed : load.refused);
}

void LogSlow(const SlowRequests::Record& record, uint64_t skipped, bool with_names) {
  const auto& subject = record.subject();
  const auto name = [&](const std::string& text) { return with_names ? Escaped(text) : "hidden"; };
  const auto ms = [](uint64_t microseconds) { return static_cast<double>(microseconds) / 1000; };
  const uint64_t total = record.queue_us() + record.quorum_us() + record.disk_us() +
                         record.apply_us() + record.sending_us();
  // A support bundle cuts the line at the user.
  LogWarning(
      "slow request method={} status={} took_ms={:.1f} queue_ms={:.1f} quorum_ms={:.1f} "
      "disk_ms={:.1f} apply_ms={:.1f} sending_ms={:.1f} request_bytes={} response_bytes={} "
      "skipped={} client={} user={} key={} range_end={}",
      record.method(), record.status(), ms(total), ms(record.queue_us()), ms(record.quorum_us()),
      ms(record.disk_us()), ms(record.apply_us()), ms(record.sending_us()), record.received_bytes(),
      record.sent_bytes(), skipped, EscapedIfOdd(subject.client()), name(subject.user()),
      name(subject.key()), name(subject.range_end()));
}

}  // namespace

class CallRecorder::Observer : public rpc::CallObserver {
 public:
  Observer(CallRecorder& recorder, const Method& method, const rpc::CallContext& context)
      : recorder_(recorder.shared_from_this()),
        method_(method),
        subject_{ShortText(recorder.user_of_(context.caller)), ClientName(context)} {
    if (subject_.user.view().empty() && context.caller.has_token()) {
      unnamed_ = std::make_unique<api::Caller>(context.caller);
    }
  }

 protected:
  // The token may have been issued by an entry that this member had not applied yet.
  void NameUser() {
    if (unnamed_ == nullptr) return;
    subject_.user.Set(recorder_->user_of_(*unnamed_));
    if (!subject_.user.view().empty()) unnamed_.reset();
  }

  const std::shared_ptr<CallRecorder> recorder_;
  const Method& method_;
  Subject subject_;

 private:
  std::unique_ptr<api::Caller> unnamed_;
};

// The call counts when it ends.
class CallRecorder::UnaryObserver final : public Observer {
 public:
  UnaryObserver(CallRecorder& recorder, const Method& method, const rpc::CallContext& context,
                std::shared_ptr<net::Exchange> exchange)
      : Observer(recorder, method, context),
        exchange_(std::move(exchange)),
        span_(recorder.SpanFor(*exchange_)) {}

  absl::Status OnRequest(const google::protobuf::Message& request, size_t bytes) override {
    call_.received_bytes = bytes;
    subject_.SetKeys(method_, request);
    if (IsLogin()) {
      subject_.user.Set(static_cast<const etcdserverpb::AuthenticateRequest&>(request).name());
    }
    return absl::OkStatus();
  }

  void OnResponse(size_t bytes) override { call_.sent_bytes = bytes; }

  void OnEnd(const absl::Status& status, Instant start, Instant end) override {
    const Code code = status.code();
    // Only a server that is being destroyed leaves a unary call unanswered.
    if (code == Code::kCancelled) return;
    // Anyone can claim a name, and people type their password there.
    if (!IsLogin()) {
      NameUser();
    } else if (code != Code::kOk) {
      subject_.user.Set("");
    }
    call_.path = method_.grpc_path;
    call_.code = code;
    call_.handling = end - start;
    call_.phases = ReplyScope::TakePhases();
    const bool sends_long =
        call_.sent_bytes > MemoryBudget::kOrdinaryBytes && exchange_->is_http2();
    Load load{.requests = 1,
              .received_bytes = call_.received_bytes,
              .sent_bytes = sends_long ? 0 : call_.sent_bytes,
              .time = call_.handling};
    CountOutcome(status, load);
    recorder_->traffic_.Add(subject_, load, end);
    sends_long ? FinishWhenSent(end) : recorder_->Finish(subject_, call_, span_.get());
  }

 private:
  bool IsLogin() const {
    return method_.request == &etcdserverpb::AuthenticateRequest::default_instance();
  }

  void FinishWhenSent(Instant ready) {
    exchange_->OnRelease([recorder = recorder_, subject = subject_, call = call_,
                          path = method_.grpc_path, span = std::move(span_),
                          ready](size_t written) mutable {
      const Instant now = Instant::clock::now();
      call.path = path;
      call.sending = now - ready;
      if (written < call.sent_bytes) {
        call.sent_bytes = written;
        call.code = Code::kCancelled;
      }
      recorder->traffic_.Add(subject, {.sent_bytes = call.sent_bytes}, now);
      recorder->Finish(subject, call, span.get());
    });
  }

  const std::shared_ptr<net::Exchange> exchange_;
  std::unique_ptr<otlp::Span> span_;
  Answered call_;
};

// Each message counts at once. Time does not count, because such a call is meant to wait.
class CallRecorder::StreamObserver final : public Observer {
 public:
  using Observer::Observer;

  absl::Status OnRequest(const google::protobuf::Message& request, size_t bytes) override {
    subject_.SetKeys(method_, request);
    Add({.requests = 1, .received_bytes = bytes});
    // The responses on a Watch stream may be for any of its watchers.
    if (method_.kind == rpc::Router::Kind::kBidiStream) subject_.key.Set("");
    return absl::OkStatus();
  }

  void OnResponse(size_t bytes) override { Add({.sent_bytes = bytes}); }

  void OnRefusal(const absl::Status& /*status*/) override { Add({.refused = 1}); }

  void OnEnd(const absl::Status& status, Instant /*start*/, Instant end) override {
    Load load;
    CountOutcome(status, load);
    if (load != Load()) recorder_->traffic_.Add(subject_, load, end);
  }

 private:
  void Add(const Load& load) {
    NameUser();
    recorder_->traffic_.Add(subject_, load, Instant::clock::now());
  }
};

CallRecorder::CallRecorder(const Thresholds& thresholds, UserOf user_of)
    : log_names_(thresholds.log_names),
      user_of_(std::move(user_of)),
      traffic_(Instant::clock::now()),
      slow_requests_(thresholds) {}

std::unique_ptr<rpc::CallObserver> CallRecorder::Observe(
    const Method& method, const rpc::CallContext& context,
    const std::shared_ptr<net::Exchange>& exchange) {
  if (method.kind == rpc::Router::Kind::kUnary) {
    return std::make_unique<UnaryObserver>(*this, method, context, exchange);
  }
  return std::make_unique<StreamObserver>(*this, method, context);
}

void CallRecorder::Trace(int64_t samples_per_million, std::function<void(otlp::Span)> take) {
  samples_per_million_ = samples_per_million;
  take_span_ = std::move(take);
}

std::unique_ptr<otlp::Span> CallRecorder::SpanFor(const net::Exchange& exchange) {
  if (!take_span_) return nullptr;
  auto span = BeginSpan(exchange.header("traceparent"), samples_per_million_, random_);
  return span ? std::make_unique<otlp::Span>(*std::move(span)) : nullptr;
}

void CallRecorder::Finish(const Subject& subject, const Answered& call, otlp::Span* span) {
  if (span != nullptr && take_span_) {
    EndSpan(subject, call, WallTime::clock::now(), *span);
    take_span_(std::move(*span));
  }
  if (!slow_requests_.IsSlow(call)) return;
  const std::optional<uint64_t> skipped =
      slow_requests_.Add(subject, call, Instant::clock::now(), WallTime::clock::now());
  if (skipped) LogSlow(slow_requests_.last().back(), *skipped, log_names_);
}

}  // namespace quorate::diagnosis
