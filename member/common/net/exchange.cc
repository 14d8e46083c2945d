#include "member/common/net/exchange.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "member/common/base/status.h"

namespace quorate::net {
namespace {

// Enough for the headers of a gRPC call with a token.
constexpr size_t kUsualHeadBytes = 384;
// Roughly the memory that a call uses apart from its headers and bodies.
constexpr size_t kCallBytes = 1 << 10;
// This much of a long-lived stream does not count against the budget, because the number of such
// streams is limited separately.
constexpr size_t kFreeStreamBytes = 4 << 10;

// When memory is short, a connection may still have this many ordinary calls.
constexpr int64_t kFewCalls = 64;
// A call that its client has reset no longer counts as a stream, but may still be worked on.
constexpr int64_t kMaxAbandonedCalls = 1024;

}  // namespace

std::string PercentDecoded(std::string_view text, std::string_view except) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1 &&
                         except.find(static_cast<char>(byte)) == std::string_view::npos;
    if (escaped) {
      decoded += static_cast<char>(byte);
    } else {
      decoded += text[0];
    }
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

Exchange::Exchange(std::shared_ptr<const ConnectionInfo> remote, Instant deadline)
    : remote_(std::move(remote)), reservation_(remote_->budget), deadline_(deadline) {
  head_.reserve(kUsualHeadBytes);
}

std::string_view Exchange::raw_path() const {
  const std::string_view target = header(":path");
  return target.substr(0, target.find('?'));
}

std::vector<std::string> Exchange::Parameters(std::string_view name) const {
  std::vector<std::string> values;
  if (query().empty()) return values;
  for (const absl::string_view pair : absl::StrSplit(AbslView(query().substr(1)), '&')) {
    std::pair<std::string, std::string> parts = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    std::ranges::replace(parts.second, '+', ' ');
    if (PercentDecoded(parts.first) == name) values.push_back(PercentDecoded(parts.second));
  }
  return values;
}

std::string_view Exchange::header(std::string_view name) const {
  for (const Entry& entry : entries_) {
    const char* start = head_.data() + entry.offset;
    if (std::string_view(start, entry.name_size) == name) {
      return {start + entry.name_size, entry.value_size};
    }
  }
  return {};
}

void Exchange::ReplaceInput(std::string body) {
  input_ = {};
  input_.Push(std::move(body));
  UpdateReservation();
}

void Exchange::KeepOpen() {
  deadline_ = Instant::max();
  UpdateReservation();
}

bool Exchange::Overloads() const {
  // Each exchange of the connection has a reference, and so has its session.
  const int64_t calls = remote_.use_count() - 1;
  if (calls > remote_->streams + kMaxAbandonedCalls) return true;
  const bool ordinary =
      calls <= kFewCalls && head_.size() + input_.size() <= MemoryBudget::kOrdinaryBytes;
  return !remote_->budget->HasRoom(ordinary ? MemoryBudget::Use::kOrdinary
                                            : MemoryBudget::Use::kLargeRequests);
}

void Exchange::PopInput(size_t count) {
  if (!kept_open() && !closed_) consumed_ += count;
  input_.Pop(count);
  input_.ReleaseIfEmpty();
  UpdateReservation();
}

void Exchange::MoveOutput(std::string& out, size_t count) {
  written_ += count;
  output_.MoveTo(out, count);
  UpdateReservation();
}

void Exchange::UpdateReservation() {
  size_t own = kCallBytes + head_.capacity() + decoded_path_.size() + consumed_;
  // Past the usual number of headers, their entries can take more memory than their text.
  if (entries_.size() > kUsualHeaders) own += entries_.capacity() * sizeof(Entry);
  if (kept_open()) own -= std::min(own, kFreeStreamBytes);
  reservation_.Set(own + input_.memory() + output_.memory());
}

void Exchange::Await(Task task) {
  if (!closed_) waiting_ = std::move(task);
}

void Exchange::AddHeader(std::string_view name, std::string_view value) {
  entries_.push_back({static_cast<uint32_t>(head_.size()), static_cast<uint32_t>(name.size()),
                      static_cast<uint32_t>(value.size())});
  head_.append(name).append(value);
  if (name == ":path" && value.find('%') != std::string_view::npos) {
    decoded_path_ = PercentDecoded(raw_path(), /*except=*/"/%");
  }
}

void Exchange::Wake() {
  if (waiting_) std::exchange(waiting_, nullptr)();
}

Task Exchange::MarkClosed() {
  closed_ = true;
  return std::exchange(waiting_, nullptr);
}

}  // namespace quorate::net
