#include "member/common/etcd/watch_encoding.h"

#include <google/protobuf/io/coded_stream.h>

#include "member/common/api/watch.pb.h"
#include "member/common/base/check.h"
#include "member/common/etcd/wire_format.h"

namespace quorate::etcd {
namespace {

using etcdserverpb::WatchResponse;
using google::protobuf::io::CodedInputStream;

size_t FirstFieldSize(std::string_view fields) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(fields.data()) + 1,
                         static_cast<int>(std::min<size_t>(fields.size() - 1, 10)));
  uint64_t size = 0;
  input.ReadVarint64(&size);
  return FieldSize(size);
}

}  // namespace

EncodedEvent::EncodedEvent(Revision revision, bool deleted, std::string_view key,
                           std::string_view record)
    : revision(revision), deleted(deleted), key(key) {
  if (!deleted) {
    fields.reserve(FieldSize(record.size()));
    AppendBytes(mvccpb::Event::kKvFieldNumber, record, fields);
    return;
  }
  mvccpb::Event event;
  event.set_type(mvccpb::Event::DELETE);
  event.mutable_kv()->set_key(this->key);
  event.mutable_kv()->set_mod_revision(revision);
  fields = event.SerializeAsString();
}

size_t EncodedEvent::bytes() const {
  return sizeof(EncodedEvent) + key.size() + fields.size() + (previous ? previous->size() : 0);
}

void AppendHeader(std::string_view header, std::string& out) {
  AppendBytes(WatchResponse::kHeaderFieldNumber, header, out);
}

void AppendWatchId(int64_t id, std::string& out) {
  AppendNumber(WatchResponse::kWatchIdFieldNumber, id, out);
}

void AppendFragmentFlag(std::string& out) {
  AppendNumber(WatchResponse::kFragmentFieldNumber, 1, out);
}

void AppendEvent(const EncodedEvent& event, bool with_previous, std::string& out) {
  if (!with_previous || event.previous->empty()) {
    return AppendBytes(WatchResponse::kEventsFieldNumber, event.fields, out);
  }
  AppendFieldStart(WatchResponse::kEventsFieldNumber,
                   event.fields.size() + FieldSize(event.previous->size()), out);
  out.append(event.fields);
  AppendBytes(mvccpb::Event::kPrevKvFieldNumber, *event.previous, out);
}

size_t EncodedSize(const EncodedEvent& event, size_t previous_bytes) {
  return FieldSize(event.fields.size() + (previous_bytes > 0 ? FieldSize(previous_bytes) : 0));
}

std::vector<std::string_view> SplitEvents(std::string_view events, size_t limit) {
  std::vector<std::string_view> pieces;
  while (!events.empty()) {
    size_t size = FirstFieldSize(events);
    while (size < events.size()) {
      const size_t next = FirstFieldSize(events.substr(size));
      if (size + next >= limit) break;
      size += next;
    }
    pieces.push_back(events.substr(0, size));
    events.remove_prefix(size);
  }
  return pieces;
}

Revision FirstRevision(std::string_view events) {
  WatchResponse first;
  QUORATE_CHECK(first.ParseFromArray(events.data(), static_cast<int>(FirstFieldSize(events))),
                "an encoded event is malformed: bytes={}", events.size());
  return first.events(0).kv().mod_revision();
}

}  // namespace quorate::etcd
