#include "member/store/kv.h"

#include <functional>

#include "member/common/base/errors.h"
#include "member/store/compare.h"

namespace quorate::store {
namespace {

using etcdserverpb::DeleteRangeRequest;
using etcdserverpb::DeleteRangeResponse;
using etcdserverpb::PutRequest;
using etcdserverpb::PutResponse;
using etcdserverpb::RequestOp;
using etcdserverpb::TxnRequest;
using etcdserverpb::TxnResponse;

// No gRPC message can be larger.
constexpr uint64_t kMaxResponseBytes = uint64_t{2} << 30;

absl::Status CheckPut(const History& history, const Leases& leases, const PutRequest& request) {
  if (request.lease() != 0 && leases.Find(request.lease()) == nullptr)
    return errors::LeaseNotFound();
  if ((request.ignore_value() || request.ignore_lease()) &&
      !history.index().Find(request.key()).live()) {
    return errors::KeyNotFound();
  }
  return absl::OkStatus();
}

absl::Status RunPut(History& history, PutRequest& request, PutResponse* response) {
  const bool returns_old = response != nullptr && request.prev_kv();
  const bool reads = returns_old || request.ignore_value() || request.ignore_lease();
  if (const KeyEntry entry = reads ? history.index().Find(request.key()) : KeyEntry();
      entry.live()) {
    mvccpb::KeyValue old;
    QUORATE_RETURN_IF_ERROR(history.Read({entry, entry.changes.back()}, old));
    if (request.ignore_value()) request.set_value(old.value());
    if (request.ignore_lease()) request.set_lease(old.lease());
    if (returns_old) *response->mutable_prev_kv() = std::move(old);
  }
  history.Put(std::move(*request.mutable_key()), std::move(*request.mutable_value()),
              request.lease());
  if (response != nullptr) response->mutable_header()->set_revision(history.revision());
  return absl::OkStatus();
}

absl::Status RunDelete(History& history, const DeleteRangeRequest& request,
                       DeleteRangeResponse* response) {
  // Read first, because the index has only the checksums of live keys.
  if (response != nullptr && request.prev_kv()) {
    absl::Status read;
    history.index().Visit(KeyRange::Of(request), [&](const KeyEntry& entry) {
      if (entry.live())
        read = history.Read({entry, entry.changes.back()}, *response->add_prev_kvs());
      return read.ok();
    });
    QUORATE_RETURN_IF_ERROR(read);
  }
  const int64_t deleted = std::ssize(history.Delete(KeyRange::Of(request)));
  if (response == nullptr) return absl::OkStatus();
  response->mutable_header()->set_revision(history.revision());
  response->set_deleted(deleted);
  return absl::OkStatus();
}

// Chooses the branch of the Txn and of those nested in it, and checks their ops, all against the
// state before the Txn. It leaves in `response` the choices, and an empty response for each op.
// A Txn that only reads needs no `leases`.
absl::Status Choose(const History& history, const Leases* leases, const TxnRequest& request,
                    TxnResponse& response) {
  QUORATE_ASSIGN_OR_RETURN(const bool succeeded, ComparesHold(history, request));
  response.set_succeeded(succeeded);
  response.mutable_header();
  for (const RequestOp& op : succeeded ? request.success() : request.failure()) {
    etcdserverpb::ResponseOp& op_response = *response.add_responses();
    if (op.has_request_range()) {
      QUORATE_RETURN_IF_ERROR(CheckRevision(history, op.request_range().revision()));
    } else if (op.has_request_put()) {
      QUORATE_RETURN_IF_ERROR(CheckPut(history, *leases, op.request_put()));
    } else if (op.has_request_txn()) {
      QUORATE_RETURN_IF_ERROR(
          Choose(history, leases, op.request_txn(), *op_response.mutable_response_txn()));
    }
  }
  return absl::OkStatus();
}

// Runs the chosen ops in order. Ranges are added to `lookups`, which is null if nobody waits for
// the response.
absl::Status RunTxn(History& history, TxnRequest& request, TxnResponse& response,
                    Lookups* lookups) {
  const bool wanted = lookups != nullptr;
  auto& ops = response.succeeded() ? *request.mutable_success() : *request.mutable_failure();
  for (int i = 0; i < ops.size(); ++i) {
    RequestOp& op = ops[i];
    etcdserverpb::ResponseOp& op_response = *response.mutable_responses(i);
    if (op.has_request_range() && wanted) {
      lookups->emplace_back(history, op.request_range(), *op_response.mutable_response_range());
    } else if (op.has_request_put()) {
      QUORATE_RETURN_IF_ERROR(RunPut(history, *op.mutable_request_put(),
                                     wanted ? op_response.mutable_response_put() : nullptr));
    } else if (op.has_request_delete_range()) {
      QUORATE_RETURN_IF_ERROR(
          RunDelete(history, op.request_delete_range(),
                    wanted ? op_response.mutable_response_delete_range() : nullptr));
    } else if (op.has_request_txn()) {
      QUORATE_RETURN_IF_ERROR(
          RunTxn(history, *op.mutable_request_txn(), *op_response.mutable_response_txn(), lookups));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Lookups> StartRange(const History& history,
                                   const etcdserverpb::RangeRequest& request, auto& response) {
  // Outside a Txn, etcd takes any negative revision for the current one.
  QUORATE_RETURN_IF_ERROR(CheckRevision(history, std::max<Revision>(request.revision(), 0)));
  Lookups lookups;
  lookups.emplace_back(history, request, response);
  return lookups;
}

absl::Status FinishWith(Lookups& lookups, RecordReader read) {
  if (BytesOf(lookups) > kMaxResponseBytes) {
    return absl::ResourceExhaustedError(
        "the response would be over 2 GiB; read it in pages, by key");
  }
  for (Lookup& lookup : lookups) QUORATE_RETURN_IF_ERROR(lookup.Finish(read));
  return absl::OkStatus();
}

}  // namespace

absl::Status Put(History& history, const Leases& leases, PutRequest& request,
                 PutResponse* response) {
  QUORATE_RETURN_IF_ERROR(CheckPut(history, leases, request));
  history.BeginRevision();
  history.Count(ActivityOf(request));
  return RunPut(history, request, response);
}

absl::Status DeleteRange(History& history, const DeleteRangeRequest& request,
                         DeleteRangeResponse* response) {
  history.BeginRevision();
  history.Count(ActivityOf(request));
  return RunDelete(history, request, response);
}

absl::Status Txn(History& history, const Leases& leases, TxnRequest& request,
                 TxnResponse* response) {
  TxnResponse unwanted;
  TxnResponse& choices = response != nullptr ? *response : unwanted;
  QUORATE_RETURN_IF_ERROR(Choose(history, &leases, request, choices));
  history.BeginRevision();
  history.Count(ActivityOf(request, choices));
  Lookups lookups;
  QUORATE_RETURN_IF_ERROR(
      RunTxn(history, request, choices, response != nullptr ? &lookups : nullptr));
  choices.mutable_header()->set_revision(history.revision());
  if (BytesOf(lookups) > kMaxResponseBytes) {
    return absl::ResourceExhaustedError(
        "the txn took effect, but its response would be over 2 GiB");
  }
  return Finish(lookups, history);
}

absl::Status Compact(History& history, const etcdserverpb::CompactionRequest& request) {
  if (request.revision() <= history.compacted()) return errors::Compacted();
  if (request.revision() > history.revision()) return errors::FutureRevision();
  history.Compact(request.revision());
  return absl::OkStatus();
}

absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcdserverpb::RangeResponse& response) {
  return StartRange(history, request, response);
}

absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcd::EncodedRange& response) {
  return StartRange(history, request, response);
}

absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcd::RangeChunk& response) {
  return StartRange(history, request, response);
}

absl::StatusOr<Lookups> StartRead(const History& history, const TxnRequest& request,
                                  TxnResponse& response) {
  QUORATE_RETURN_IF_ERROR(Choose(history, nullptr, request, response));
  response.mutable_header()->set_revision(history.revision());
  Lookups lookups;
  for (const RequestOp& op : response.succeeded() ? request.success() : request.failure()) {
    etcdserverpb::ResponseOp& op_response =
        *response.mutable_responses(static_cast<int>(lookups.size()));
    lookups.emplace_back(history, op.request_range(), *op_response.mutable_response_range());
  }
  return lookups;
}

uint64_t BytesOf(const Lookups& lookups) {
  uint64_t bytes = 0;
  for (const Lookup& lookup : lookups) bytes += lookup.bytes();
  return bytes;
}

absl::Status Finish(Lookups& lookups, const History& history) {
  return FinishWith(lookups, [&](const IndexedRecord& record, std::string& bytes) {
    return history.Read(record, bytes);
  });
}

absl::Status Finish(Lookups& lookups, const engine::Reader& reader) {
  return FinishWith(lookups, std::bind_front(ReadRecord, std::cref(reader)));
}

}  // namespace quorate::store
