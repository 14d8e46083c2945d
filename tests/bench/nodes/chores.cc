#include "tests/bench/nodes/chores.h"

#include <algorithm>
#include <list>
#include <optional>

#include "tests/bench/nodes/listing.h"

namespace quorate::bench {
namespace {

using namespace std::chrono_literals;

using Period = std::chrono::duration<double>;

constexpr Period kKeyListPeriod = 1min;
constexpr Period kRealInterval = 5min;
constexpr uint64_t kPodPage = 500;

uint64_t PodsPerList(const Pace& pace) {
  const double share = pace.share * (pace.compaction_interval / kRealInterval);
  return static_cast<uint64_t>(share * static_cast<double>(pace.nodes * kPods.per_node));
}

// Says when a chore is to start.
class Timetable {
 public:
  Timetable(std::string_view chore, Period first, Period period)
      : chore_(chore), due_(Stopwatch::now() + first), period_(period) {}

  absl::StatusOr<bool> Starts(bool busy) {
    const Stopwatch::time_point now = Stopwatch::now();
    if (now > due_ + period_) {
      return absl::UnavailableError(fmt::format("{} is a whole period late", chore_));
    }
    if (busy || now < due_) return false;
    due_ += period_;
    return true;
  }

 private:
  const std::string_view chore_;
  std::chrono::time_point<Stopwatch, Period> due_;
  const Period period_;
};

class Chores {
 public:
  Chores(const Channels& channels, const Pace& pace, int64_t revision)
      : channels_(channels),
        nodes_(pace.nodes),
        pods_per_list_(PodsPerList(pace)),
        pods_(kPods,
              {"the list of pods", pace.compaction_interval / 2.0, pace.compaction_interval}),
        compaction_("the compaction", pace.compaction_interval, pace.compaction_interval),
        compact_to_(revision) {
    const Period period = kKeyListPeriod / pace.share;
    for (const Resource& each : kResources) {
      const Period first = period * keys_.size() / std::size(kResources);
      keys_.emplace_back(each, Timetable("a list of keys", first, period));
    }
  }

  const ChoreCounts& counts() const { return counts_; }

  bool Busy() { return compacting_ || pods_.Busy() || std::ranges::any_of(keys_, &Lister::Busy); }

  absl::Status StartWhatIsDue(int64_t revision) {
    for (Lister& each : keys_) {
      QUORATE_ASSIGN_OR_RETURN(const bool starts, each.timetable.Starts(each.Busy()));
      if (starts) Start(each, counts_.key_lists, {.keys_only = true});
    }
    QUORATE_ASSIGN_OR_RETURN(const bool lists, pods_.timetable.Starts(pods_.Busy()));
    if (lists) ListPods();
    QUORATE_ASSIGN_OR_RETURN(const bool compacts, compaction_.Starts(compacting_));
    if (compacts) Compact(std::exchange(compact_to_, revision));
    return absl::OkStatus();
  }

 private:
  struct Lister {
    Lister(const Resource& listed, Timetable times) : resource(listed), timetable(times) {}

    // Also frees the response of a list that has ended.
    bool Busy() {
      if (listing && listing->done()) listing.reset();
      return listing.has_value();
    }

    const Resource resource;
    Timetable timetable;
    std::optional<Listing> listing;
  };

  Channel& ChannelFor(uint64_t& count) { return *channels_[count++ % channels_.size()]; }

  void Start(Lister& lister, uint64_t& count, Listing::Options options) {
    lister.listing.emplace(lister.resource, nodes_, ChannelFor(count), std::move(options));
  }

  void ListPods() {
    if (next_pod_ + pods_per_list_ > nodes_ * kPods.per_node) next_pod_ = 0;
    const uint64_t first = std::exchange(next_pod_, next_pod_ + pods_per_list_);
    Start(pods_, counts_.pod_lists, {.page = kPodPage, .first = first, .end = next_pod_});
  }

  void Compact(int64_t revision) {
    etcdserverpb::CompactionRequest request;
    request.set_revision(revision);
    compacting_ = true;
    ChannelFor(counts_.compactions)
        .Start({.method = "/etcdserverpb.KV/Compact",
                .requests = {request.SerializeAsString()},
                .on_reply = [](std::string_view /*bytes*/) { return absl::OkStatus(); },
                .on_success =
                    [this](int replies) {
                      compacting_ = false;
                      return CheckOneReply(replies);
                    }});
  }

  const Channels& channels_;
  const uint64_t nodes_;
  const uint64_t pods_per_list_;
  std::list<Lister> keys_;
  Lister pods_;
  uint64_t next_pod_ = 0;
  Timetable compaction_;
  int64_t compact_to_;
  bool compacting_ = false;
  ChoreCounts counts_;
};

}  // namespace

absl::StatusOr<ChoreCounts> RunChores(const Channels& channels, const Pace& pace,
                                      const std::atomic<int64_t>& revision,
                                      const std::atomic<bool>& stopping) {
  Chores chores(channels, pace, revision);
  while (!stopping) {
    QUORATE_RETURN_IF_ERROR(chores.StartWhatIsDue(revision));
    QUORATE_RETURN_IF_ERROR(Exchange(channels, 50ms));
  }
  while (chores.Busy()) QUORATE_RETURN_IF_ERROR(Exchange(channels));
  return chores.counts();
}

}  // namespace quorate::bench
