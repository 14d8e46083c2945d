#pragma once

#include "member/proxy/upstream.h"
#include "tests/switchover/site.h"

namespace quorate::switchover {

// Calls to a site's members, over a simulated network. It keeps to one member until a call fails.
//
// The messages of one call arrive in order, but calls overtake each other. A request that was under
// way when its caller gave up or died may still arrive, seconds later.
class Wire final : public proxy::Upstream {
 public:
  // For a member, `home` is its site. Other clients reach every site.
  explicit Wire(Site& target, const Site* home = nullptr, machines::Machine* machine = nullptr)
      : target_(target), home_(home), machine_(machine) {}

  std::unique_ptr<Stream> Open(std::string_view path, const proxy::Caller& caller,
                               OnMessage on_message, Done on_end) override;
  void Call(std::string_view path, const proxy::Caller& caller,
            const google::protobuf::Message& request, Reply<std::string_view> reply) override;

  // The next call goes to a random member.
  void Switch() { member_ = target_.world().rng().Below(target_.machines().size()); }

 private:
  class Exchange;

  std::shared_ptr<Exchange> Begin(std::string_view path, OnMessage on_message, Done on_end);

  Site& target_;
  const Site* const home_;
  machines::Machine* const machine_;
  size_t member_ = 0;
  // Expires when the caller dies.
  const std::shared_ptr<Wire*> self_ = std::make_shared<Wire*>(this);
};

}  // namespace quorate::switchover
