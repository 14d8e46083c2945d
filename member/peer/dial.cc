#include "member/peer/dial.h"

#include "member/peer/handshake.h"

namespace quorate::peer {

Dial::Dial(net::EventLoop& loop, net::TlsContext* tls, net::Url url,
           std::optional<net::Address> hint)
    : loop_(loop), tls_(tls), url_(std::move(url)), hint_(hint) {}

void Dial::Start(api::Hello hello, Reply<api::Welcome> reply) {
  hello_ = std::move(hello);
  reply_ = std::move(reply);
  link_.reset();
  net::Resolve(loop_, hint_ ? net::Url{.host = hint_->ip(), .port = url_.port} : url_,
               attempt_.emplace().Guard([this](const auto& addresses) { Connect(addresses); }));
}

void Dial::Connect(const absl::StatusOr<std::vector<net::Address>>& addresses) {
  if (!addresses.ok()) return Finish(addresses.status());
  if (url_.tls && tls_ == nullptr) {
    return Finish(absl::FailedPreconditionError(
        "the URL needs TLS; set --peer-cert-file, --peer-key-file and --peer-trusted-ca-file"));
  }
  const net::Address& address = (*addresses)[attempts_++ % addresses->size()];
  absl::StatusOr<net::Socket> socket = net::Socket::Dial(address);
  if (!socket.ok()) return Finish(socket.status());
  link_ = std::make_unique<Link>(loop_, *std::move(socket),
                                 url_.tls ? tls_->Connect(url_.host) : nullptr, address,
                                 static_cast<Owner&>(*this));
  link_->Send(hello_);
  loop_.After(net::kDialTimeout, attempt_.emplace().Guard([this] {
    link_->Close(absl::DeadlineExceededError("no answer in time"));
  }));
}

void Dial::OnFrame(Link& link, std::string_view frame) {
  api::Welcome welcome;
  if (!welcome.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
    return link.Close(absl::InvalidArgumentError("the response is not Quorate's peer protocol"));
  }
  if (absl::Status status = CheckWelcome(hello_, welcome); !status.ok()) {
    return link.Close(std::move(status));
  }
  link.set_version(welcome.version());
  Finish(std::move(welcome));
  if (link_) link_->Close(absl::CancelledError("not wanted"));
}

void Dial::OnClosed(Link& /*link*/, const absl::Status& reason) {
  link_.reset();
  if (busy()) Finish(reason);
}

void Dial::Finish(absl::StatusOr<api::Welcome> result) {
  attempt_.reset();
  std::exchange(reply_, nullptr)(std::move(result));
}

}  // namespace quorate::peer
