#include "member/diagnosis/slow_requests.h"

#include "member/common/rpc/call_metrics.h"

namespace quorate::diagnosis {
namespace {

uint64_t Microseconds(Duration duration) { return duration / std::chrono::microseconds(1); }

void SetPhases(const Answered& call, SlowRequests::Record& record) {
  const Breakdown time(call);
  record.set_queue_us(Microseconds(time.queue));
  record.set_quorum_us(Microseconds(time.quorum));
  record.set_disk_us(Microseconds(time.disk));
  record.set_apply_us(Microseconds(time.apply));
  record.set_sending_us(Microseconds(call.sending));
}

}  // namespace

bool SlowRequests::IsSlow(const Answered& call) const {
  if (call.handling + call.sending > thresholds_.request) return true;
  if (call.handling <= thresholds_.apply) return false;
  return call.phases.apply > thresholds_.apply || call.path == "/etcdserverpb.KV/Range";
}

std::optional<uint64_t> SlowRequests::Add(const Subject& subject, const Answered& call, Instant now,
                                          WallTime wall) {
  ++count_;
  if (last_.size() == kKept) last_.pop_front();
  Record& record = last_.emplace_back();
  *record.mutable_subject() = subject.Encode();
  record.set_ended_ms(UnixMilliseconds(wall));
  record.set_method(std::string(call.path.substr(call.path.rfind('.') + 1)));
  record.set_status(rpc::CodeName(call.code));
  record.set_received_bytes(call.received_bytes);
  record.set_sent_bytes(call.sent_bytes);
  SetPhases(call, record);

  if (now >= second_began_ + std::chrono::seconds(1)) {
    second_began_ = now;
    lines_ = 0;
  }
  if (++lines_ <= kLinesPerSecond) return std::exchange(skipped_, 0);
  ++skipped_;
  return std::nullopt;
}

}  // namespace quorate::diagnosis
