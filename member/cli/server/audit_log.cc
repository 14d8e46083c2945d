#include "member/cli/server/audit_log.h"

#include "member/cli/server/rotated_log.h"
#include "member/replica/replica.h"

namespace quorate::cli {
namespace {

// Lines wait this long, so that they share a write and the wake-up of a thread.
constexpr Duration kFlushDelay = std::chrono::milliseconds(20);
constexpr size_t kFlushBytes = 128 << 10;
constexpr size_t kMaxQueuedBytes = 8 << 20;
constexpr Duration kOutputPatience = std::chrono::seconds(2);

uint64_t NowMs() { return UnixMilliseconds(WallTime::clock::now()); }

// A full disk may have taken half a line.
WriteLogLine OnFreshLines(WriteLogLine write) {
  return [write = std::move(write), torn = false](std::string_view text) mutable {
    torn = (torn && !write("\n")) || !write(text);
    return !torn;
  };
}

}  // namespace

absl::StatusOr<AuditLog::Outputs> AuditLog::OpenOutputs(const Config& config) {
  OpenLogOutput open_file;
  if (config.log_rotation) open_file = std::bind_front(OpenRotatedLog, *config.log_rotation);
  Outputs outputs;
  for (const std::string& output : config.audit.outputs) {
    const auto open = [output, open_file]() -> absl::StatusOr<WriteLogLine> {
      QUORATE_ASSIGN_OR_RETURN(WriteLogLine write, OpenOutput(output, 0600, open_file));
      return OnFreshLines(std::move(write));
    };
    const auto describe_loss = [](uint64_t count) {
      return audit::Lines::LossLine(count, NowMs());
    };
    QUORATE_ASSIGN_OR_RETURN(
        outputs.emplace_back(),
        LogWriter::Start(open, describe_loss, kOutputPatience, kMaxQueuedBytes));
  }
  return outputs;
}

AuditLog::AuditLog(host::Host& host, audit::Level level, Outputs outputs)
    : host_(host),
      outputs_(std::move(outputs)),
      calls_(std::make_shared<audit::CallAudit>(audit::CallAudit{
          level, [&host] { return host.data() != nullptr ? &host.data()->store() : nullptr; },
          [this](const audit::CallLine& call, const absl::Status& status) {
            lines_.AddCall(call, status, NowMs());
            OnAdded();
          }})) {
  host.environment().witness = [this](const store::AppliedCommand& applied) {
    lines_.AddChange(applied);
    OnAdded();
  };
}

AuditLog::~AuditLog() {
  host_.environment().witness = nullptr;
  Flush();
  const Instant deadline = Instant::clock::now() + kOutputPatience;
  for (const auto& output : outputs_) {
    output->AwaitWritten(deadline);
    if (const uint64_t lost = output->lost() + output->unwritten(); lost > 0) {
      LogError("an output of the audit log has not taken all lines since the start lost={}", lost);
    }
  }
}

void AuditLog::OnAdded() {
  if (lines_.bytes() >= kFlushBytes) return Flush();
  if (lines_.count() == 0 || std::exchange(flush_due_, true)) return;
  host_.environment().executor.After(kFlushDelay, lifetime_.Guard([this] {
    flush_due_ = false;
    Flush();
  }));
}

void AuditLog::Flush() {
  const uint64_t count = lines_.count();
  if (count == 0) return;
  flushed_ += count;
  const std::string text = lines_.Take();
  for (const auto& output : outputs_) output->Add(text, count);
}

void AuditLog::Report(metrics::Page& page) const {
  uint64_t lost = 0;
  for (const auto& output : outputs_) lost += output->lost();
  page.Counter("quorate_audit_lines_total", "Lines for the audit log.", flushed_);
  page.Counter("quorate_audit_lines_lost_total",
               "Lines that an output of the audit log did not take.", lost);
}

}  // namespace quorate::cli
