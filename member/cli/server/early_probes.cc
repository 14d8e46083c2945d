#include "member/cli/server/early_probes.h"

namespace quorate::cli {
namespace {

// Handing the ports back drops the probes in progress. Most starts take less than this delay, and
// their probes just wait in the kernel's queue.
constexpr Duration kDelay = std::chrono::milliseconds(250);

}  // namespace

EarlyProbes::EarlyProbes(const std::vector<Port>& ports)
    : probes_(loop_, /*host=*/nullptr, /*timeout=*/{}),
      server_(loop_, {}, [this](const auto& exchange) { probes_.Serve(exchange); }) {
  loop_.After(kDelay, [this, &ports] { Serve(ports); });
  thread_ = std::thread([this] { loop_.Run(); });
}

EarlyProbes::~EarlyProbes() {
  loop_.Post([this] { loop_.Stop(); });
  thread_.join();
}

void EarlyProbes::Serve(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    absl::StatusOr<net::Socket> socket = port.socket.Duplicate();
    if (socket.ok()) server_.Serve(*std::move(socket), port.tls);
  }
}

}  // namespace quorate::cli
