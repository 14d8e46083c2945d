#include "member/proxy/discovery.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "member/common/api/lease.pb.h"
#include "member/common/base/log.h"
#include "member/common/rpc/http_response.h"

namespace quorate::proxy {
namespace {

namespace pb = etcdserverpb;

constexpr std::string_view kMemberListPath = "/etcdserverpb.Cluster/MemberList";

// Empty unless `json` is an object with text under `name`.
std::string JsonField(const std::string& json, const std::string& name) {
  google::protobuf::Struct object;
  if (!google::protobuf::util::JsonStringToMessage(json, &object).ok()) return "";
  return (*object.mutable_fields())[name].string_value();
}

void AddProxy(const std::string& name, const std::string& url, pb::MemberListResponse& list) {
  if (url.empty()) return;
  pb::Member& proxy = *list.add_members();
  proxy.set_name(name);
  proxy.add_clienturls(url);
}

}  // namespace

Discovery::Discovery(Executor& executor, const Clock& clock, MemberPool& members,
                     Credential& credential, const KeySpace& keys, Options options)
    : executor_(executor),
      clock_(clock),
      members_(members),
      credential_(credential),
      keys_(keys),
      options_(std::move(options)) {
  if (options_.sync_interval > Duration{}) Sync();
  if (!options_.prefix.empty()) Register();
}

void Discovery::Sync() {
  credential_.CallAs<pb::MemberListResponse>(
      kMemberListPath, pb::MemberListRequest(), [this](const auto& list) {
        list_denied_ = absl::IsPermissionDenied(list.status());
        Learn(list);
        executor_.After(options_.sync_interval, [this] { Sync(); });
      });
}

void Discovery::OnLogin(const std::string& token) {
  if (!list_denied_ || clock_.Now() < borrowed_at_ + options_.sync_interval) return;
  borrowed_at_ = clock_.Now();
  members_.CallAs<pb::MemberListResponse>(kMemberListPath, {token}, pb::MemberListRequest(),
                                          [this](const auto& list) { Learn(list); });
}

void Discovery::Learn(const absl::StatusOr<pb::MemberListResponse>& list) {
  if (list.ok() && options_.sync_interval != Duration{}) members_.Learn(*list);
}

void Discovery::List(const Caller& caller, pb::MemberListResponse members,
                     Reply<pb::MemberListResponse> reply) {
  Learn(members);
  if (options_.url.empty()) return reply(std::move(members));
  members.clear_members();
  auto finish = [this, list = std::move(members), reply = std::move(reply)](
                    const absl::StatusOr<pb::RangeResponse>& registered) mutable {
    if (registered.ok()) {
      for (const mvccpb::KeyValue& entry : registered->kvs()) {
        AddProxy(JsonField(JsonField(entry.value(), "Metadata"), "name"),
                 JsonField(entry.value(), "Addr"), list);
      }
    }
    if (list.members().empty()) AddProxy(options_.host_name, options_.url, list);
    reply(std::move(list));
  };
  if (options_.prefix.empty()) return finish(pb::RangeResponse());
  pb::RangeRequest request;
  request.set_key(options_.prefix + '/');
  request.set_range_end(options_.prefix + static_cast<char>('/' + 1));
  keys_.AddPrefix(request);
  members_.CallAs<pb::RangeResponse>(kRangePath, caller, request, std::move(finish));
}

// Registers without a token, like etcd's proxy: the credential is not meant for writing.
void Discovery::Register() {
  if (lease_ != 0) {
    pb::LeaseKeepAliveRequest request;
    request.set_id(lease_);
    return members_.CallAs<pb::LeaseKeepAliveResponse>(kKeepAlivePath, {}, request,
                                                       [this](const auto& renewed) {
                                                         if (renewed.ok() && renewed->ttl() <= 0)
                                                           lease_ = 0;
                                                         RegisterLater(renewed.status());
                                                       });
  }
  pb::LeaseGrantRequest request;
  request.set_ttl(options_.ttl_seconds);
  members_.CallAs<pb::LeaseGrantResponse>("/etcdserverpb.Lease/LeaseGrant", {}, request,
                                          [this](const auto& granted) {
                                            if (!granted.ok())
                                              return RegisterLater(granted.status());
                                            lease_ = granted->id();
                                            WriteOwnKey();
                                          });
}

void Discovery::WriteOwnKey() {
  using rpc::JsonString;
  const std::string metadata = fmt::format(R"({{"name":{}}})", JsonString(options_.host_name));
  pb::PutRequest request;
  request.set_key(fmt::format("{}/{}", options_.prefix, options_.url));
  request.set_value(fmt::format(R"({{"Op":0,"Addr":{},"Metadata":{}}})", JsonString(options_.url),
                                JsonString(metadata)));
  request.set_lease(lease_);
  keys_.AddPrefix(request);
  members_.Call("/etcdserverpb.KV/Put", {}, request, [this](const auto& written) {
    if (!written.ok()) lease_ = 0;
    RegisterLater(written.status());
  });
}

void Discovery::RegisterLater(const absl::Status& outcome) {
  if (std::exchange(registration_, outcome) != outcome && !outcome.ok()) {
    LogWarning("cannot register under --resolver-prefix, will retry cause={}", Message(outcome));
  }
  executor_.After(Duration(std::chrono::seconds(options_.ttl_seconds)) / 3, [this] { Register(); });
}

}  // namespace quorate::proxy
