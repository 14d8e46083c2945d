#include "member/requests/kv.h"

#include <memory>

#include "member/common/base/errors.h"
#include "member/engine/without_waiting.h"
#include "member/replica/replica.h"
#include "member/requests/read_meter.h"
#include "member/requests/requests.h"
#include "member/store/kv.h"
#include "member/store/request_cost.h"
#include "member/store/validate.h"

namespace quorate::requests {
namespace {

// A larger read fetches its records on a worker queue.
constexpr size_t kMaxInlineRecords = 32;
constexpr uint64_t kMaxInlineBytes = 2 << 20;

// A read of keys in progress. Its address never changes, so its lookups can point into it.
template <typename Request, typename Response>
struct KeyRead {
  using Self = std::unique_ptr<KeyRead>;

  replica::Replica& replica;
  api::Caller caller;
  Request request;
  Reply<Response> reply;
  Response response;
  store::Lookups lookups;
  MemoryReservation reservation;
  bool needs_disk = false;
  ReadMeter meter{replica};

  static void Begin(Self self) {
    self->meter.Begin();
    if (self->IsPlain()) return Attempt(std::move(self), /*admitted=*/false);
    AwaitAdmission(std::move(self), 0);
  }

  // The read starts again when it is admitted, because its lookups may be compacted by then.
  static void AwaitAdmission(Self self, uint64_t bytes) {
    self->lookups = {};
    self->response.Clear();
    replica::AdmissionQueue& admission_queue = self->replica.admission_queue();
    admission_queue.Add(bytes, [self = std::move(self)](const absl::Status& admission) mutable {
      if (!admission.ok()) return self->Finish(admission);
      Attempt(std::move(self), /*admitted=*/true);
    });
  }

  static void Attempt(Self self, bool admitted) {
    if (const absl::Status status = self->Start(); !status.ok()) return self->Finish(status);
    const uint64_t bytes = store::BytesOf(self->lookups);
    if ((bytes > MemoryBudget::kOrdinaryBytes && !admitted) ||
        !self->replica.admission_queue().HasRoom(bytes)) {
      return AwaitAdmission(std::move(self), bytes);
    }
    const store::Store& store = self->replica.store();
    if (self->IsSmall() && !self->needs_disk) {
      const absl::Status read = self->ReadFromMemory();
      if (!self->needs_disk) return self->Finish(read);
      return AwaitAdmission(std::move(self), bytes);
    }
    self->reservation = MemoryReservation(self->replica.environment().buffers, bytes);
    const std::shared_ptr<KeyRead> shared = std::move(self);
    shared->replica.OffloadOrRefuse(
        WorkerQueue::kReads,
        [shared, view = store.View()] { return store::Finish(shared->lookups, *view); },
        [shared](const absl::Status& status) { shared->Finish(status); });
  }

  bool IsPlain() const {
    if constexpr (std::is_same_v<Request, etcdserverpb::TxnRequest>) {
      return store::IsPlain(request);
    } else {
      return request.range_end().empty();
    }
  }

  absl::Status Start() {
    QUORATE_ASSIGN_OR_RETURN(const store::Principal principal, Identify(replica, caller));
    QUORATE_RETURN_IF_ERROR(principal.Permits(request));
    const store::History& history = replica.store().history();
    if constexpr (std::is_same_v<Request, etcdserverpb::TxnRequest>) {
      if (!IsPlain()) QUORATE_RETURN_IF_ERROR(store::MeasureReadOnly(history, request).status());
    }
    QUORATE_ASSIGN_OR_RETURN(lookups, store::StartRead(history, request, response));
    return replica.admission_queue().CheckResponseSize(store::BytesOf(lookups));
  }

  // The loop must not wait for a disk, which may hang.
  absl::Status ReadFromMemory() {
    engine::WithoutWaiting scope;
    absl::Status read = store::Finish(lookups, replica.store().history());
    needs_disk = scope.missed();
    return read;
  }

  bool IsSmall() const {
    size_t records = 0;
    for (const store::Lookup& lookup : lookups) records += lookup.size();
    return records <= kMaxInlineRecords && store::BytesOf(lookups) <= kMaxInlineBytes;
  }

  void Finish(const absl::Status& status) {
    meter.End(request, response, status);
    // From here on, the receiver of the response accounts for its memory.
    reservation.Set(0);
    if (status.ok()) return reply(std::move(response));
    if (!absl::IsDataLoss(status)) return reply(status);
    replica.Fail(status);
    // On this error the client tries another member.
    reply(errors::Stopped());
  }
};

template <typename Request, typename Response>
void ReadKeys(replica::Replica& replica, api::Caller caller, bool serializable, Request request,
              Reply<Response> reply) {
  using Job = KeyRead<Request, Response>;
  std::unique_ptr<Job> job(
      new Job{replica, std::move(caller), std::move(request), std::move(reply)});
  const auto consistency = serializable ? Consistency::kSerializable : Consistency::kLinearizable;
  if (!MustCatchUp(replica, job->caller, consistency)) return Job::Begin(std::move(job));
  replica.ReadIndex([job = std::move(job)](const absl::Status& status) mutable {
    if (!status.ok()) return job->Finish(status);
    Job::Begin(std::move(job));
  });
}

// Proposes `request` as the command's field `kAction`, and replies with the result's `kResponse`.
template <auto kAction, auto kResponse, typename Request, typename Response>
void WriteKeys(replica::Replica& replica, api::Caller caller, Request request,
               Reply<Response> reply) {
  api::Command command;
  *(command.*kAction)() = std::move(request);
  Write(replica, std::move(caller), std::move(command),
        [reply = std::move(reply)](absl::StatusOr<api::Result> result) mutable {
          if (!result.ok()) return reply(result.status());
          reply(std::move(*((*result).*kResponse)()));
        });
}

}  // namespace

void Range(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  const bool serializable = request.serializable();
  ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
}

void RangeChunk(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                Reply<etcdserverpb::RangeStreamResponse> reply) {
  if (absl::Status valid = store::ValidateForStream(request); !valid.ok()) {
    return reply(std::move(valid));
  }
  const bool serializable = request.serializable();
  ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
}

void Put(replica::Replica& replica, api::Caller caller, etcdserverpb::PutRequest request,
         Reply<etcdserverpb::PutResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  WriteKeys<&api::Command::mutable_put, &api::Result::mutable_put>(
      replica, std::move(caller), std::move(request), std::move(reply));
}

void DeleteRange(replica::Replica& replica, api::Caller caller,
                 etcdserverpb::DeleteRangeRequest request,
                 Reply<etcdserverpb::DeleteRangeResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  WriteKeys<&api::Command::mutable_delete_range, &api::Result::mutable_delete_range>(
      replica, std::move(caller), std::move(request), std::move(reply));
}

void Txn(replica::Replica& replica, api::Caller caller, etcdserverpb::TxnRequest request,
         Reply<etcdserverpb::TxnResponse> reply) {
  if (absl::Status valid = store::Validate(request, replica.options().max_txn_ops); !valid.ok()) {
    return reply(std::move(valid));
  }
  if (store::IsReadOnly(request)) {
    const bool serializable = store::IsSerializable(request);
    return ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
  }
  WriteKeys<&api::Command::mutable_txn, &api::Result::mutable_txn>(
      replica, std::move(caller), std::move(request), std::move(reply));
}

void Compact(replica::Replica& replica, api::Caller caller, etcdserverpb::CompactionRequest request,
             Reply<etcdserverpb::CompactionResponse> reply) {
  const bool physical = request.physical();
  api::Command command;
  *command.mutable_compact() = std::move(request);
  Write(replica, std::move(caller), std::move(command),
        [&replica, physical,
         done = ThenReply(std::move(reply))](const absl::StatusOr<api::Result>& result) mutable {
          if (!result.ok() || !physical) return done(result.status());
          replica.AwaitSweep(std::move(done));
        });
}

}  // namespace quorate::requests
