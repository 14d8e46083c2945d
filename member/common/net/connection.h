#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "member/common/base/memory_budget.h"
#include "member/common/base/status.h"
#include "member/common/net/byte_queue.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/lifetime.h"
#include "member/common/net/socket.h"
#include "member/common/net/tls.h"

namespace quorate::net {

// A stream of bytes over a socket, plain or TLS. All that is written during a turn of the loop
// leaves in one system call at its end. The writer bounds the output, by watching backlog().
class Connection {
 public:
  // Called from the loop, never from a method of the connection. Only OnClosed may destroy it.
  class Handler {
   public:
    virtual ~Handler() = default;
    // Returns how many bytes were consumed. The rest is offered again when more has arrived, or
    // when input is resumed.
    virtual size_t OnInput(std::string_view bytes) = 0;
    // The other side sends no more. Returns whether the connection stays open for output. If so,
    // the call is repeated whenever input has been resumed.
    virtual bool OnEndOfInput() { return false; }
    // Called just before the connection writes: after RequestFlush, and whenever congestion ends.
    virtual void OnFlush() {}
    // The last call to the handler. It is also made after Close.
    virtual void OnClosed(const absl::Status& reason) = 0;
  };

  // `tls` is null for a plain connection. Output may be written before the socket has connected.
  // The connection's buffers count against `budget`, if there is one.
  Connection(EventLoop& loop, Socket socket, std::unique_ptr<TlsSession> tls, Handler& handler,
             const std::shared_ptr<MemoryBudget>& budget = nullptr);

  // For an accepted connection, before any input: it is plain unless it begins as TLS does.
  void AllowPlain() { may_be_plain_ = true; }

  void Write(std::string_view bytes) { Output().append(bytes); }
  // The output buffer, for writing in place. Append to it immediately, and do not keep the
  // reference.
  std::string& Output();
  void RequestFlush();
  // Sends what has been written without waiting for the end of the turn, as far as it can. If that
  // ends congestion, the handler is not told.
  void SendNow();

  // How much has been written and not yet taken by the kernel.
  size_t backlog() const { return plain_.size() + wire_.size(); }
  bool congested() const { return backlog() >= kCongestion; }

  void PauseInput() { paused_ = true; }
  bool paused() const { return paused_; }
  void ResumeInput();
  // Like ResumeInput, but calls the handler directly. Call it only from a task of the loop.
  void ResumeInputNow();

  // Updates the memory reservation for the buffers. Each read and each flush does so too.
  void UpdateReservation();
  size_t reserved_bytes() const { return reservation_.bytes(); }
  void ReleaseSpareMemory();
  // The number of bytes sent and received since the last call.
  uint64_t TakeTraffic() { return std::exchange(traffic_, 0); }

  // Sends what has been written, and closes when the other side closes, or after a short wait. Do
  // not write afterwards.
  void Finish();
  // Closes now, and drops what is unsent.
  void Close(absl::Status reason);
  // Neither finished nor closed.
  bool open() const { return state_ == State::kOpen; }
  bool closed() const { return state_ == State::kClosed; }

  // The common name of the other side's verified certificate, once input has arrived.
  std::string PeerName() const { return tls_ ? tls_->PeerName() : ""; }

 private:
  enum class State { kOpen, kFinishing, kLingering, kClosed };
  static constexpr size_t kCongestion = 256 << 10;

  size_t memory() const { return input_.memory() + plain_.memory() + wire_.memory(); }
  void ContinueInput();
  void AwaitInput();
  void Read();
  void ReportEndOfInput();
  void Decrypt(std::string_view received);
  void OfferInput();
  void Flush();
  absl::Status Encrypt();
  absl::Status Send();
  void Linger();

  EventLoop& loop_;
  Handler& handler_;
  Socket socket_;
  std::unique_ptr<Poller> poller_;
  std::unique_ptr<TlsSession> tls_;
  State state_ = State::kOpen;
  ByteQueue input_;
  // Output that awaits encryption, and output that awaits the kernel.
  ByteQueue plain_;
  ByteQueue wire_;
  MemoryBudget* const budget_;
  MemoryReservation reservation_;
  uint64_t traffic_ = 0;
  bool may_be_plain_ = false;
  bool paused_ = false;
  bool awaiting_input_ = false;
  bool input_ended_ = false;
  // A flush is due, at the end of the turn or when the socket has room.
  bool flush_due_ = false;
  LifetimeToken lifetime_;
};

}  // namespace quorate::net
