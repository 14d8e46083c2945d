// The bytes that reach the peer port, and both halves of the handshake.
#include <boost/endian/conversion.hpp>

#include "member/peer/handshake.h"
#include "member/peer/transport.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/wire.h"
#include "tests/support/from_text.h"

namespace quorate::fuzz {
namespace {

constexpr size_t kLengthBytes = 4;
const std::string kPeerPing = "\xF8\x7F\x01";

api::PeerIdentity Identity(uint64_t member) {
  api::PeerIdentity identity;
  identity.set_cluster_id(7);
  identity.set_member_id(member);
  identity.set_incarnation(100 + member);
  return identity;
}

std::string PeerFrame(std::string_view payload) {
  std::string frame(kLengthBytes, '\0');
  boost::endian::store_big_u32(reinterpret_cast<uint8_t*>(frame.data()), payload.size());
  return frame.append(payload);
}

bool Admissible(const api::Hello& hello) {
  const api::PeerIdentity& sender = hello.sender();
  return hello.oldest_version() <= peer::kNewestVersion &&
         hello.newest_version() >= peer::kOldestVersion && !hello.discovering() &&
         hello.recipient() == 1 && sender.cluster_id() == 7 && sender.member_id() > 1 &&
         sender.incarnation() != 0;
}

std::string Delivery(uint64_t member, uint64_t incarnation, const api::PeerMessage& message) {
  return fmt::format("{} {} {}", member, incarnation, message.SerializeAsString());
}

// Member 1.
struct Receiver final : peer::Local {
  api::PeerIdentity identity() const override { return Identity(1); }
  admin::v1::InspectResponse Inspect() const override { return {}; }
  void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message) override {
    deliveries.push_back(Delivery(Raw(from), Raw(incarnation), message));
  }
  void OnConnected(MemberId) override {}
  void OnDisconnected(MemberId) override {}

  Parts deliveries;
};

Parts Deliveries(const Parts& pieces) {
  Receiver receiver;
  Wire wire;
  peer::Transport transport(wire.loop(), nullptr, std::chrono::hours(1));
  transport.Start(receiver);
  transport.Serve(wire.Listening(), /*tls=*/false);
  wire.Send(pieces);
  QUORATE_CHECK(transport.connection_count() == 0, "a connection has outlived its other end");
  return receiver.deliveries;
}

// The messages between a valid Hello and the first frame that is malformed.
Parts DueDeliveries(std::string_view input) {
  Parts due;
  std::optional<api::Hello> hello;
  std::string parts;
  while (input.size() >= kLengthBytes) {
    const size_t size = boost::endian::load_big_u32(reinterpret_cast<const uint8_t*>(&input[0]));
    if (kLengthBytes + size > input.size()) break;
    std::string frame(input.substr(kLengthBytes, size));
    input.remove_prefix(kLengthBytes + size);
    if (frame.empty() || (hello && frame == kPeerPing)) continue;
    if (!hello) {
      if (hello.emplace().ParseFromString(frame) && Admissible(*hello)) continue;
      break;
    }
    if (hello->newest_version() >= 2) {
      if (frame == "\xF8\x7F\x03") continue;
      const bool more = frame.starts_with("\xF8\x7F\x04");
      if (more || frame.starts_with("\xF8\x7F\x05")) {
        parts += frame.substr(3);
        if (more) continue;
        frame = std::exchange(parts, {});
      }
    }
    api::PeerMessage message;
    if (!message.ParseFromString(frame)) break;
    due.push_back(Delivery(hello->sender().member_id(), hello->sender().incarnation(), message));
  }
  return due;
}

// The member gets exactly the messages that are due, under their sender's name.
bool RunPeerFrames(std::string_view input) {
  const Parts due = DueDeliveries(input);
  for (const Parts& pieces : {Parts{std::string(input)}, Cut(input)}) {
    const Parts got = Deliveries(pieces);
    QUORATE_CHECK(got == due, "pieces={} got={} due={}", pieces.size(), got.size(), due.size());
  }
  return !due.empty();
}

Inputs PeerFrameSeeds() {
  std::string input = PeerFrame(peer::MakeHello(Identity(2), MemberId{1}).SerializeAsString());
  input += PeerFrame("") + PeerFrame(kPeerPing);
  for (const char* text : {"raft { term: 3 append { entries { index: 2 command: 'c' } } }",
                           "proposals { term: 3 commands: 'c' }"}) {
    input += PeerFrame(FromText<api::PeerMessage>(text).SerializeAsString());
  }
  return {input};
}

// The input is the response to a Hello. It is accepted only if it is from the intended member, and
// discovery never lets a blank member take the place of a member that has started.
bool RunHandshake(std::string_view input) {
  api::Welcome welcome;
  if (!welcome.ParseFromString(std::string(input))) return false;
  const bool accepted = peer::CheckWelcome(peer::MakeHello(Identity(2), MemberId{1}), welcome).ok();
  QUORATE_CHECK(
      !accepted || (welcome.sender().cluster_id() == 7 && welcome.sender().member_id() == 1 &&
                    welcome.refusal().empty() && welcome.version() >= peer::kOldestVersion &&
                    welcome.version() <= peer::kNewestVersion),
      "{}", welcome.ShortDebugString());
  const auto join = peer::FindSelf(welcome, {"http://b:1"}, Incarnation{102});
  const auto is_ours = [&](const api::Member& member) {
    return member.id() == join->member_id() && member.peer_urls_size() == 1 &&
           net::CompareUrls({member.peer_urls(0)}, {"http://b:1"}, {}) == net::Likeness::kSame &&
           (member.incarnation() == 0 || member.incarnation() == 102);
  };
  QUORATE_CHECK(!join.ok() || std::ranges::any_of(welcome.configuration().members(), is_ours), "{}",
                welcome.ShortDebugString());
  return accepted;
}

Inputs HandshakeSeeds() {
  api::Welcome welcome = peer::MakeWelcome(Identity(1), peer::MakeDiscoveryHello());
  *welcome.mutable_configuration() = FromText<api::Configuration>(
      "members { id: 1 incarnation: 101 peer_urls: 'http://a:1' } "
      "members { id: 2 peer_urls: 'http://b:1' }");
  return {welcome.SerializeAsString()};
}

}  // namespace

const Target kPeerFrames = {"peer-frames", RunPeerFrames, PeerFrameSeeds};
const Target kHandshake = {"handshake", RunHandshake, HandshakeSeeds};

}  // namespace quorate::fuzz
