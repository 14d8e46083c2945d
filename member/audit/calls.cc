#include "member/audit/calls.h"

#include <algorithm>

#include "member/audit/details.h"
#include "member/common/api/watch.pb.h"
#include "member/diagnosis/subject.h"

namespace quorate::audit {
namespace {

using Method = rpc::Router::Method;

// These come every few seconds, and show no data.
constexpr std::string_view kRoutine[] = {"/Inspect",        "/HintAddresses", "/Status",
                                         "/LeaseKeepAlive", "Health/Check",   "Health/Watch"};
// A method that is not listed counts as one that changes something.
constexpr std::string_view kReads[] = {"/Range",
                                       "/RangeStream",
                                       "/Watch",
                                       "/LeaseTimeToLive",
                                       "/LeaseLeases",
                                       "List",
                                       "Get",
                                       "/AuthStatus",
                                       "/Hash",
                                       "/HashKV",
                                       "/Alarm",
                                       "/Authenticate",
                                       "/Leader",
                                       "/Observe",
                                       "/Top",
                                       "/Usage",
                                       "/Describe",
                                       "/Log",
                                       "/Read",
                                       "/ListArchive",
                                       "/FindPoint",
                                       "/ProbeEtcd",
                                       "/PasswordVersion",
                                       "/ServerReflectionInfo"};

bool EndsWithAny(std::string_view path, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return path.ends_with(ending); });
}

bool IsOnKeysOrLeases(std::string_view path) {
  return path.starts_with("/etcdserverpb.KV/") || path.starts_with("/etcdserverpb.Lease/") ||
         path.starts_with("/v3");
}

class AuditedCall final : public rpc::CallObserver {
 public:
  AuditedCall(const std::shared_ptr<const CallAudit>& audit, const Method& method,
              const api::Caller& caller)
      : audit_(audit),
        all_(audit->level == Level::kAll),
        method_(method),
        line_{.path = method.grpc_path, .trusted = caller.trusted(), .client = caller.client()} {
    if (const store::Store* store = audit->store()) line_.user = store->auth().NameOf(caller);
    if (line_.user.empty() && caller.has_token()) unnamed_ = std::make_unique<api::Caller>(caller);
  }

  absl::Status OnRequest(const google::protobuf::Message& request, size_t /*bytes*/) override {
    if (method_.request == &etcdserverpb::AuthenticateRequest::default_instance()) {
      NameLogin(static_cast<const etcdserverpb::AuthenticateRequest&>(request).name());
    } else if (all_ || !method_.grpc_path.starts_with("/etcdserverpb.KV/")) {
      line_.details = DetailsOf(request);
    } else {
      const diagnosis::Keys keys = diagnosis::KeysOfCall(method_, request);
      line_.key = keys.key.substr(0, kMaxTextBytes + 1);
      line_.range_end = keys.range_end.substr(0, kMaxTextBytes + 1);
    }
    if (all_ && method_.request == &etcdserverpb::WatchRequest::default_instance() &&
        static_cast<const etcdserverpb::WatchRequest&>(request).has_create_request()) {
      Log(absl::OkStatus());
    }
    return absl::OkStatus();
  }

  void OnRefusal(const absl::Status& status) override { Log(status); }

  void OnEnd(const absl::Status& status, Instant /*start*/, Instant /*end*/) override {
    if (!status.ok() && !absl::IsCancelled(status)) return Log(status);
    if (method_.kind != rpc::Router::Kind::kBidiStream && IsLoggedIfOk()) Log(status);
  }

 private:
  // Anyone can claim a name, and people type their password there.
  void NameLogin(const std::string& name) {
    const store::Store* store = audit_.lock()->store();
    line_.user = store != nullptr && store->auth().users().contains(name) ? name : "";
    unnamed_.reset();
  }

  bool IsLoggedIfOk() const {
    const std::string_view path = method_.grpc_path;
    if (all_) return !EndsWithAny(path, kRoutine);
    const auto audit = audit_.lock();
    const store::Store* store = audit ? audit->store() : nullptr;
    // A standby passes writes on, and its source knows only the standby's own user.
    if (IsOnKeysOrLeases(path) && (store == nullptr || !store->following().standby())) return false;
    return !EndsWithAny(path, kReads) && !EndsWithAny(path, kRoutine);
  }

  void Log(const absl::Status& status) {
    const auto audit = audit_.lock();
    if (!audit) return;
    // The token may have been issued by an entry that this member had not applied yet.
    if (unnamed_ && audit->store() != nullptr)
      line_.user = audit->store()->auth().NameOf(*unnamed_);
    audit->take(line_, status);
  }

  const std::weak_ptr<const CallAudit> audit_;
  const bool all_;
  const Method& method_;
  CallLine line_;
  std::unique_ptr<api::Caller> unnamed_;
};

}  // namespace

std::unique_ptr<rpc::CallObserver> Observe(const std::shared_ptr<const CallAudit>& audit,
                                           const Method& method, rpc::CallContext& context) {
  context.caller.set_client(std::string(diagnosis::ClientName(context).view()));
  return std::make_unique<AuditedCall>(audit, method, context.caller);
}

}  // namespace quorate::audit
