#include "member/common/net/connection.h"

#include <sys/socket.h>

#include <cerrno>
#include <vector>

namespace quorate::net {
namespace {

// One read per turn, so that a fast sender cannot monopolize the loop.
constexpr size_t kReadBytes = 128 << 10;
constexpr char kTlsHandshakeRecord = 22;

// Closing with unread input resets the connection, which can discard our last output before it is
// read.
constexpr Duration kLinger = std::chrono::seconds(2);

}  // namespace

Connection::Connection(EventLoop& loop, Socket socket, std::unique_ptr<TlsSession> tls,
                       Handler& handler, const std::shared_ptr<MemoryBudget>& budget)
    : loop_(loop),
      handler_(handler),
      socket_(std::move(socket)),
      poller_(std::make_unique<Poller>(loop, socket_.descriptor())),
      tls_(std::move(tls)),
      budget_(budget.get()),
      reservation_(budget) {
  socket_.TuneForRequests();
  if (tls_) Decrypt("");
  AwaitInput();
}

std::string& Connection::Output() {
  RequestFlush();
  return tls_ ? plain_.back() : wire_.back();
}

void Connection::RequestFlush() {
  if (std::exchange(flush_due_, true)) return;
  loop_.AtEndOfTurn(lifetime_.Guard([this] { Flush(); }));
}

// Errors are ignored here, because the scheduled flush gets the same error.
void Connection::SendNow() {
  if (open() && Encrypt().ok()) Send().IgnoreError();
}

void Connection::ResumeInput() {
  if (!std::exchange(paused_, false)) return;
  loop_.Defer(lifetime_.Guard([this] { ContinueInput(); }));
}

void Connection::ResumeInputNow() {
  paused_ = false;
  ContinueInput();
}

void Connection::ContinueInput() {
  OfferInput();
  UpdateReservation();
  if (input_ended_) ReportEndOfInput();
  AwaitInput();
}

void Connection::UpdateReservation() {
  if (budget_ == nullptr) return;
  // Spare capacity must not use budget that a request needs.
  if (budget_->used() > budget_->limit() / 16) return ReleaseSpareMemory();
  reservation_.Set(memory());
}

void Connection::ReleaseSpareMemory() {
  for (ByteQueue* queue : {&input_, &plain_, &wire_}) queue->ReleaseIfEmpty();
  reservation_.Set(memory());
}

void Connection::Finish() {
  if (!open()) return;
  state_ = State::kFinishing;
  RequestFlush();
  ResumeInput();
}

void Connection::Close(absl::Status reason) {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  poller_.reset();
  socket_ = Socket();
  loop_.Defer(lifetime_.Guard([this, reason = std::move(reason)] { handler_.OnClosed(reason); }));
}

void Connection::AwaitInput() {
  if (closed() || paused_ || input_ended_ || std::exchange(awaiting_input_, true)) return;
  poller_->WhenReadable([this] {
    awaiting_input_ = false;
    Read();
    UpdateReservation();
    AwaitInput();
  });
}

void Connection::Read() {
  thread_local std::vector<char> buffer(kReadBytes);
  const ssize_t size = recv(socket_.descriptor(), buffer.data(), buffer.size(), 0);
  if (size == 0) return ReportEndOfInput();
  if (size < 0) {
    if (errno != EAGAIN) Close(SocketError("connection failed"));
    return;
  }
  traffic_ += size;
  const std::string_view received(buffer.data(), size);
  if (std::exchange(may_be_plain_, false) && received[0] != kTlsHandshakeRecord) tls_.reset();
  if (tls_) {
    Decrypt(received);
    OfferInput();
  } else if (input_.empty() && !paused_) {
    const size_t taken = handler_.OnInput(received);
    input_.back().append(received.substr(taken));
  } else {
    input_.back().append(received);
    OfferInput();
  }
}

void Connection::ReportEndOfInput() {
  input_ended_ = true;
  if (closed() || (state_ != State::kLingering && handler_.OnEndOfInput())) return;
  Close(absl::UnavailableError("closed by the other side"));
}

void Connection::Decrypt(std::string_view received) {
  const bool was_established = tls_->established();
  absl::Status status = tls_->Decrypt(received, input_.back(), wire_.back());
  if (!status.ok()) {
    // The TLS alert tells the other side why, if it can be sent at once.
    Send().IgnoreError();
    return Close(std::move(status));
  }
  if (!wire_.empty() || tls_->established() != was_established) RequestFlush();
}

void Connection::OfferInput() {
  if (state_ == State::kClosed || paused_ || input_.empty()) return;
  input_.Pop(handler_.OnInput(input_.view()));
}

void Connection::Flush() {
  if (open()) handler_.OnFlush();
  if (state_ == State::kClosed || state_ == State::kLingering) return;
  const bool was_congested = congested();
  absl::Status status = Encrypt();
  if (status.ok()) status = Send();
  if (!status.ok()) return Close(std::move(status));
  UpdateReservation();

  if (!wire_.empty()) return poller_->WhenWritable([this] { Flush(); });
  flush_due_ = false;
  if (state_ == State::kFinishing) return Linger();
  if (was_congested && plain_.empty()) RequestFlush();
}

absl::Status Connection::Encrypt() {
  if (plain_.empty() || !tls_->established()) return absl::OkStatus();
  QUORATE_RETURN_IF_ERROR(tls_->Encrypt(plain_.view(), wire_.back()));
  plain_.Pop(plain_.size());
  return absl::OkStatus();
}

absl::Status Connection::Send() {
  if (wire_.empty()) return absl::OkStatus();
  const ssize_t sent = send(socket_.descriptor(), wire_.view().data(), wire_.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN ? absl::OkStatus() : SocketError("connection failed");
  traffic_ += sent;
  wire_.Pop(sent);
  return absl::OkStatus();
}

void Connection::Linger() {
  state_ = State::kLingering;
  if (tls_ && tls_->established()) {
    tls_->SendCloseNotify(wire_.back());
    Send().IgnoreError();
  }
  if (input_ended_) return ReportEndOfInput();
  shutdown(socket_.descriptor(), SHUT_WR);
  loop_.After(kLinger, lifetime_.Guard([this] { Close(absl::UnavailableError("finished")); }));
}

}  // namespace quorate::net
