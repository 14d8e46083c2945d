#include "member/service/past_service.h"

#include "member/backup/archive/open.h"
#include "member/backup/archive/restored_data.h"
#include "member/common/client/past_methods.h"
#include "member/common/net/lifetime.h"
#include "member/past/in_archive.h"
#include "member/past/in_store.h"
#include "member/replica/replica.h"
#include "member/service/admin_service.h"
#include "member/service/for_root.h"
#include "member/store/validate.h"

namespace quorate::service {
namespace {

using admin::v1::DescribePastResponse;
using past::LogRequest;
using past::ReadPastRequest;
using Backup = std::optional<archive::Settings>;

// About half a millisecond.
constexpr int64_t kChangesPerStretch = 4096;

DescribePastResponse DescribePast(const host::Host& host, const Backup& backup, int64_t lease = 0) {
  const store::Store& store = host.data()->store();
  DescribePastResponse response;
  response.set_has_archive(backup.has_value());
  *response.mutable_ancestry() = archive::AncestryOf(store.backlog().mark());
  response.set_cluster_id(Raw(host.cluster_id()));
  response.set_source_id(store.following().state().source_id());
  if (store.backlog().mark().keeping()) response.set_pending_after(store.backlog().NeedsAfter());
  if (const api::LeaseRecord* record = store.leases().Find(lease)) {
    response.set_lease_granted_after(record->granted_after());
  }
  return response;
}

// One call of Log or Read. Either may take minutes, so its work ends when its client has gone.
class PastCall final : public rpc::StreamHandler {
 public:
  PastCall(const host::Host& host, replica::Replica& replica, const Backup& backup,
           rpc::Stream& stream)
      : host_(host), replica_(replica), backup_(backup), stream_(stream) {}
  ~PastCall() override { stop_.request_stop(); }

  template <typename Request>
  void Start(const api::Caller& caller, const Request& request) {
    requests::Read(replica_, caller, requests::Consistency::kLinearizable,
                   lifetime_.Guard([this, caller, request](const auto& principal) {
                     absl::Status status =
                         principal.ok() ? principal->RequireRoot() : principal.status();
                     status.Update(past::Validate(request));
                     if (!request.archive().url().empty())
                       status.Update(RequireAdminListener(caller));
                     if (!status.ok()) return stream_.Finish(status);
                     request.has_archive() ? AskArchive(request) : AskStore(request);
                   }));
  }

 private:
  const store::History& history() const { return replica_.store().history(); }

  // Runs `work` in `queue`, and passes its value to `then`. An error ends the call.
  template <typename Work, typename Then>
  void Run(WorkerQueue queue, Work work, Then then) {
    Offload(
        replica_.environment().executor, queue,
        [work = std::move(work), stop = stop_.get_token()]() mutable -> decltype(work({})) {
          if (stop.stop_requested()) return absl::CancelledError();
          return work(stop);
        },
        lifetime_.Guard([this, then = std::move(then)](const auto& result) {
          result.ok() ? then(*result) : stream_.Finish(result.status());
        }));
  }

  template <typename Work>
  void RespondWith(WorkerQueue queue, Work work) {
    Run(queue, std::move(work), [this](const google::protobuf::Message& response) {
      stream_.Send(response);
      stream_.Finish(absl::OkStatus());
    });
  }

  void AskStore(const LogRequest& request) {
    Search(std::make_shared<past::ChangeSearch>(request, history()), replica_.RevocableView());
  }

  void Search(const std::shared_ptr<past::ChangeSearch>& search,
              const std::shared_ptr<const engine::Reader>& view) {
    if (!search->Continue(history(), kChangesPerStretch)) {
      return replica_.environment().executor.Defer(
          lifetime_.Guard([this, search, view] { Search(search, view); }));
    }
    RespondWith(WorkerQueue::kPast,
                [search, view](const std::stop_token& stop) { return search->Read(*view, stop); });
  }

  void AskStore(const ReadPastRequest& request) {
    if (!request.has_time_ms()) {
      return ReadKeys(request, request.has_revision() ? request.revision() : history().revision());
    }
    Run(
        WorkerQueue::kPast,
        [view = replica_.RevocableView(), compacted = history().compacted(),
         time_ms = request.time_ms()](const std::stop_token& stop) {
          return past::RevisionAt(*view, compacted, time_ms, stop);
        },
        [this, request](store::Revision revision) { ReadKeys(request, revision); });
  }

  void ReadKeys(const ReadPastRequest& request, store::Revision revision) {
    auto page = past::KeyPage::Find(history(), etcd::KeyRange::Of(request), revision);
    if (!page.ok()) return stream_.Finish(page.status());
    RespondWith(WorkerQueue::kPast, [page = *std::move(page), view = replica_.store().View()](
                                        const std::stop_token&) { return page.Read(*view); });
  }

  static auto Ask(const past::ArchivedPast& archived, const LogRequest& request) {
    return archived.Log(request);
  }
  static auto Ask(const past::ArchivedPast& archived, const ReadPastRequest& request) {
    return archived.Read(request);
  }

  template <typename Request>
  void AskArchive(const Request& request) {
    absl::StatusOr<archive::Settings> settings = SettingsFor(request.archive().url());
    if (!settings.ok()) return stream_.Finish(settings.status());
    // A page is in memory once more while it is encoded.
    past::ArchivedPast archived{
        .cluster = DescribePast(host_, backup_),
        .page_bytes =
            std::min<uint64_t>(past::kArchivePageBytes, replica_.options().max_response_bytes / 4)};
    RespondWith(WorkerQueue::kArchivedPast,
                [request, archived, settings = *std::move(settings)](
                    const std::stop_token& stop) mutable -> decltype(Ask(archived, request)) {
                  QUORATE_ASSIGN_OR_RETURN(
                      archived.archive,
                      archive::Open(settings.storage, settings.encryption_key_file, stop));
                  archived.progress = archive::ProgressUntil(stop);
                  return Ask(archived, request);
                });
  }

  absl::StatusOr<archive::Settings> SettingsFor(const std::string& url) const {
    if (!backup_ && url.empty()) return absl::FailedPreconditionError("this member has no backup");
    archive::Settings settings = backup_.value_or(archive::Settings());
    if (url.empty()) return settings;
    admin::v1::Location& location = settings.storage.location;
    const admin::v1::Location::Kind own = location.kind();
    QUORATE_RETURN_IF_ERROR(bucket::SetUrl(url, location));
    // The member's credentials are for one provider, and its other folders are not for clients.
    if (location.kind() != own || own == admin::v1::Location::FOLDER) {
      return absl::InvalidArgumentError(
          "a member reads other archives only in the object storage that it backs up to; run "
          "`quorate` with --archive where that archive can be read");
    }
    return settings;
  }

  const host::Host& host_;
  replica::Replica& replica_;
  const Backup& backup_;
  rpc::Stream& stream_;
  std::stop_source stop_;
  net::LifetimeToken lifetime_;
};

template <typename Request, typename Response>
void AddPastCall(rpc::Router& router, const host::Host& host, const Backup& backup,
                 client::Method<Request, Response> method) {
  router.Blocking<Request, Response>(
      method.path,
      [&host, &backup](const api::Caller& caller, const Request& request,
                       rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_ASSIGN_OR_RETURN(replica::Replica* const replica, host.replica());
        auto call = std::make_unique<PastCall>(host, *replica, backup, stream);
        call->Start(caller, request);
        return call;
      });
}

void WritePast(replica::Replica& replica, const api::Caller& caller,
               const etcdserverpb::TxnRequest& txn, Reply<etcdserverpb::TxnResponse> reply) {
  if (replica.store().following().standby()) {
    return reply(absl::FailedPreconditionError("this cluster is a standby; use its source"));
  }
  if (const absl::Status valid = store::Validate(txn, 2 * client::kMaxPastWrites); !valid.ok()) {
    return reply(valid);
  }
  api::Command command;
  *command.mutable_caller() = caller;
  *command.mutable_txn() = txn;
  command.DiscardUnknownFields();
  requests::WriteLocally(replica, std::move(command),
                         Then<api::Result>(std::move(reply), [](api::Result result) {
                           return std::move(*result.mutable_txn());
                         }));
}

}  // namespace

void AddPastService(rpc::Router& router, const host::Host& host, const Backup& backup) {
  constexpr auto kFresh = requests::Consistency::kLinearizable;
  AddForRoot(router, host, client::kDescribePast, kFresh,
             [&](const auto& /*replica*/, const auto& /*caller*/, const auto& request, auto reply) {
               reply(DescribePast(host, backup, request.lease()));
             });
  AddPastCall(router, host, backup, client::kLog);
  AddPastCall(router, host, backup, client::kReadPast);
  AddForRoot(router, host, client::kWritePast, kFresh, WritePast);
}

}  // namespace quorate::service
