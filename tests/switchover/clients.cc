#include "tests/switchover/clients.h"

#include "member/common/net/grpc_channel.h"

namespace quorate::switchover {
namespace {

using namespace std::chrono_literals;
namespace pb = etcdserverpb;

constexpr int kClients = 5;

std::string ResponseText(const pb::TxnResponse& response) {
  std::string text =
      fmt::format(" -> {}{}", response.header().revision(), response.succeeded() ? "" : " failed");
  for (const pb::ResponseOp& op : response.responses()) {
    text += " [";
    for (const mvccpb::KeyValue& each : op.response_range().kvs()) {
      text += fmt::format(" {}={}@{}", each.key(), each.value(), each.mod_revision());
    }
    for (const mvccpb::KeyValue& each : op.response_delete_range().prev_kvs()) {
      text += fmt::format(" {}={}@{}", each.key(), each.value(), each.mod_revision());
    }
    text += " ]";
  }
  return text;
}

}  // namespace

Wire& Clients::Anywhere() {
  Wire& wire = wires_[world_.rng().Below(site_count_)];
  wire.Switch();
  return wire;
}

void Clients::Start() {
  for (int client = 0; client < kClients; ++client) Act(client);
  Watch();
}

void Clients::Act(int client) {
  if (stopped_) return;
  const std::string key(1, static_cast<char>('a' + world_.rng().Below(6)));
  const std::string value = fmt::format("v{}", ++values_);
  const int roll = world_.rng().Below(10);
  const bool writes = roll >= 4;
  pb::TxnRequest request;
  std::string text;
  if (roll >= 8) {
    pb::Compare& compare = *request.add_compare();
    compare.set_key(key);
    compare.set_target(pb::Compare::MOD);
    compare.set_mod_revision(seen_[key]);
    request.add_failure()->mutable_request_range()->set_key(key);
    text = fmt::format("if {}@{} ", key, seen_[key]);
  }
  pb::RequestOp& op = *request.add_success();
  if (!writes) {
    op.mutable_request_range()->set_key(key);
    text += "get " + key;
  } else if (roll == 4) {
    op.mutable_request_delete_range()->set_key(key);
    op.mutable_request_delete_range()->set_prev_kv(true);
    text += "delete " + key;
  } else {
    op.mutable_request_put()->set_key(key);
    op.mutable_request_put()->set_value(value);
    text += fmt::format("put {} {}", key, value);
  }
  if (roll >= 8) text += " else get " + key;
  ++calling_;
  Anywhere().CallAs<pb::TxnResponse>(
      "/etcdserverpb.KV/Txn", {.timeout = proxy::kOwnTimeout}, request,
      [=, this, called = Now()](const absl::StatusOr<pb::TxnResponse>& response) {
        --calling_;
        const absl::Status& status = response.status();
        const std::string line = fmt::format("c{} {} {} {}", client, called, Now(), text);
        // A refusal promises that nothing was written.
        const bool refused =
            absl::IsFailedPrecondition(status) || Message(status) == net::kNeverSent;
        if (response.ok()) {
          acknowledged_ += writes;
          calls_ += line + ResponseText(*response) + "\n";
        } else if (writes && !refused) {
          calls_ += line + "\n";
        }
        world_.After(world_.rng().Between(1ms, 60ms), [this, client] { Act(client); });
      });
}

// It moves on every so often, because its member may be cut off.
void Clients::Watch() {
  world_.After(world_.rng().Between(100ms, 700ms), [this] { Watch(); });
  watch_ = Anywhere().Open(
      proxy::kWatchPath, {}, [this](std::string_view bytes) { OnEvents(bytes); },
      [](const absl::Status&) {});
  pb::WatchRequest request;
  request.mutable_create_request()->set_key("a");
  request.mutable_create_request()->set_range_end("z");
  request.mutable_create_request()->set_start_revision(witnessed_ + 1);
  watch_->Send(request);
  events_ += fmt::format("watch w a..z {}\n", witnessed_ + 1);
}

void Clients::OnEvents(std::string_view bytes) {
  pb::WatchResponse response;
  QUORATE_CHECK(proxy::Parse(bytes, response).ok() && response.compact_revision() == 0,
                "the watcher must list again: {}", response.ShortDebugString());
  for (const mvccpb::Event& event : response.events()) {
    const mvccpb::KeyValue& kv = event.kv();
    const bool deleted = event.type() == mvccpb::Event::DELETE;
    witnessed_ = kv.mod_revision();
    seen_[kv.key()] = deleted ? 0 : witnessed_;
    events_ += fmt::format("event {} {} {}{}\n", Now(), witnessed_, kv.key(),
                           deleted ? "" : "=" + kv.value());
  }
}

}  // namespace quorate::switchover
