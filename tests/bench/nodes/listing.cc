#include "tests/bench/nodes/listing.h"

#include <algorithm>

#include "tests/bench/data.h"

namespace quorate::bench {

Listing::Listing(const Resource& resource, uint64_t nodes, Channel& channel, Options options)
    : resource_(resource),
      count_(nodes * resource.per_node),
      channel_(channel),
      options_(std::move(options)),
      next_(options_.first) {
  AskForPage();
}

absl::Status Listing::Await(const Channels& channels) const {
  while (!done_) QUORATE_RETURN_IF_ERROR(Exchange(channels));
  return absl::OkStatus();
}

void Listing::AskForPage() {
  etcdserverpb::RangeRequest request;
  request.set_key(next_ == 0 ? resource_.Prefix() : resource_.Key(next_ - 1) + '\0');
  request.set_range_end(resource_.PrefixEnd());
  request.set_limit(static_cast<int64_t>(options_.page));
  request.set_keys_only(options_.keys_only);
  request.set_revision(revision_);
  channel_.Start({.method = "/etcdserverpb.KV/Range",
                  .requests = {request.SerializeAsString()},
                  .on_reply = std::bind_front(&Listing::CheckPage, this),
                  .on_success = [this](int replies) {
                    done_ = next_ >= std::min(count_, options_.end);
                    if (!done_) AskForPage();
                    return CheckOneReply(replies);
                  }});
}

absl::Status Listing::CheckPage(std::string_view bytes) {
  QUORATE_RETURN_IF_ERROR(Parse(bytes, page_));
  if (revision_ == 0) revision_ = page_.header().revision();
  const uint64_t rest = count_ - next_;
  const uint64_t size = options_.page == 0 ? rest : std::min(rest, options_.page);
  if (std::cmp_not_equal(page_.count(), rest) || std::cmp_not_equal(page_.kvs_size(), size) ||
      page_.more() != (size < rest)) {
    return absl::DataLossError(
        fmt::format("a page of {} has {} of {} keys, not {} of {}; run fill-nodes first, with the "
                    "same --nodes",
                    resource_.name, page_.kvs_size(), page_.count(), size, rest));
  }
  for (const mvccpb::KeyValue& got : page_.kvs()) {
    const std::string key = resource_.Key(next_++);
    if (got.key() != key || got.mod_revision() > revision_ ||
        !(options_.keys_only ? got.value().empty() : IsObject(key, got.version(), got.value()))) {
      return absl::DataLossError(
          fmt::format("a list at revision {} is wrong at {}", revision_, key));
    }
    if (options_.visit) options_.visit(got);
  }
  return absl::OkStatus();
}

}  // namespace quorate::bench
