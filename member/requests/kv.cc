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
constexpr uint64_t kMaxInlineBytes = 128 << 10;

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
  // The memory that the read last waited for.
  uint64_t awaited_bytes = 0;
  bool needs_disk = false;
  bool walks_at_once = false;
  ReadMeter meter{replica};

  static void Begin(Self self) {
    self->meter.Begin();
    if (self->IsPlain()) return Attempt(std::move(self), /*admitted=*/false);
    AwaitAdmission(std::move(self), 0);
  }

  // The read starts again when it is admitted, because its lookups may be compacted by then.
  static void AwaitAdmission(Self self, uint64_t bytes) {
    self->lookups = {};
    self->response = {};
    self->reservation.Set(0);
    self->awaited_bytes = bytes;
    replica::AdmissionQueue& admission_queue = self->replica.admission_queue();
    const auto user = admission_queue.UserOf(self->caller);
    admission_queue.Add(user, bytes,
                        [self = std::move(self)](const absl::Status& admission) mutable {
                          if (!admission.ok()) return self->Finish(admission);
                          Attempt(std::move(self), /*admitted=*/true);
                        });
  }

  static void Attempt(Self self, bool admitted) {
    const auto start = [&] { return self->Start(); };
    const absl::Status started =
        admitted ? self->meter.Time(&RequestPhases::apply, start) : start();
    if (!started.ok()) return self->Finish(started);
    const uint64_t bytes = store::BytesOf(self->lookups);
    if ((bytes > MemoryBudget::kOrdinaryBytes && !admitted) ||
        !self->replica.admission_queue().HasRoom(bytes)) {
      return AwaitAdmission(std::move(self), bytes);
    }
    Proceed(std::move(self));
  }

  // There is room for what the lookups have found.
  static void Proceed(Self self) {
    if (self->IsWalking()) return WalkLater(std::move(self));
    if (!self->IsSmall() || self->needs_disk) return ReadInWorker(std::move(self));
    const absl::Status read = self->ReadFromMemory();
    if (!self->needs_disk) return self->Finish(read);
    const uint64_t bytes = store::BytesOf(self->lookups);
    AwaitAdmission(std::move(self), bytes);
  }

  // A long walk of the index lets the loop serve others between its stretches.
  static void WalkLater(Self self) {
    replica::Replica& replica = self->replica;
    self->Reserve(std::max(store::BytesOf(self->lookups), self->awaited_bytes));
    replica.environment().executor.Defer([&replica, self = std::move(self)]() mutable {
      const auto user = replica.admission_queue().UserOf(self->caller);
      replica.admission_queue().Add(
          user, 0, [self = std::move(self)](const absl::Status& admission) mutable {
            if (!admission.ok()) return self->Finish(admission);
            Walk(std::move(self));
          });
    });
  }

  static void Walk(Self self) {
    replica::Replica& replica = self->replica;
    // After a compaction of its revision, the read starts again, and nothing can overtake it twice.
    self->walks_at_once = self->meter.Time(&RequestPhases::apply, [&] {
      return !self->lookups.front().Continue(replica.store().history()).ok();
    });
    if (const absl::Status fits = self->CheckSize(); !fits.ok()) return self->Finish(fits);
    const uint64_t bytes = store::BytesOf(self->lookups);
    self->reservation.Set(0);
    const bool has_room =
        bytes <= self->awaited_bytes || replica.environment().buffers->HasRoomForResponse(bytes);
    if (self->walks_at_once || !has_room) return AwaitAdmission(std::move(self), bytes);
    Proceed(std::move(self));
  }

  static void ReadInWorker(Self self) {
    self->Reserve(store::BytesOf(self->lookups));
    const std::shared_ptr<KeyRead> shared = std::move(self);
    shared->replica.OffloadOrRefuse(
        WorkerQueue::kReads,
        [shared, view = shared->replica.store().View()] {
          return shared->meter.Time(&RequestPhases::disk,
                                    [&] { return store::Finish(shared->lookups, *view); });
        },
        [shared](const absl::Status& status) { shared->Finish(status); });
  }

  void Reserve(uint64_t bytes) {
    reservation.Set(0);
    reservation = MemoryReservation(replica.environment().buffers, bytes);
  }

  bool IsWalking() const { return !lookups.empty() && lookups.front().walking(); }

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
    if (replica.store().following().copying()) return store::StillCopying();
    const store::History& history = replica.store().history();
    if constexpr (std::is_same_v<Request, etcdserverpb::TxnRequest>) {
      if (!IsPlain()) QUORATE_RETURN_IF_ERROR(store::MeasureReadOnly(history, request).status());
    }
    QUORATE_ASSIGN_OR_RETURN(lookups, store::StartRead(history, request, response));
    while (walks_at_once && IsWalking()) QUORATE_RETURN_IF_ERROR(lookups.front().Continue(history));
    return CheckSize();
  }

  absl::Status CheckSize() const {
    uint64_t bytes = 0;
    for (const store::Lookup& lookup : lookups) bytes += lookup.expanded_bytes();
    return replica.admission_queue().CheckResponseSize(bytes);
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
    for (const store::Lookup& lookup : lookups) records += lookup.records();
    return records == 0 ||
           (records <= kMaxInlineRecords && store::BytesOf(lookups) <= kMaxInlineBytes);
  }

  void Finish(const absl::Status& status) {
    meter.End(request, response, status);
    const ReplyScope scope(meter.phases());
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
  Done begin = [job = std::move(job)](const absl::Status& status) mutable {
    if (!status.ok()) return job->Finish(status);
    Job::Begin(std::move(job));
  };
  if (serializable) return replica.ReadIndex(std::move(begin));
  ReadIndexWithSource(replica, std::move(begin));
}

template <typename Response>
void ReadRange(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
               Reply<Response> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  const bool serializable = request.serializable();
  ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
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
  ReadRange(replica, std::move(caller), std::move(request), std::move(reply));
}

void RangeEncoded(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                  Reply<etcd::EncodedRange> reply) {
  ReadRange(replica, std::move(caller), std::move(request), std::move(reply));
}

void RangeChunk(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                Reply<etcd::RangeChunk> reply) {
  if (absl::Status valid = store::ValidateForStream(request); !valid.ok()) {
    return reply(std::move(valid));
  }
  ReadRange(replica, std::move(caller), std::move(request), std::move(reply));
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
