#include "tests/bench/nodes/load.h"

#include <algorithm>
#include <deque>
#include <future>

#include "tests/bench/data.h"
#include "tests/bench/nodes/listing.h"
#include "tests/bench/nodes/watch.h"

namespace quorate::bench {
namespace {

constexpr std::chrono::seconds kProgressPeriod(1);
constexpr uint64_t kKeyPage = 100'000;
// An API server has a connection for each resource. Here, those that nobody writes share one.
constexpr uint64_t kConnectionsEach = kWritten.size() + 1;

// The writes and the watches.
class Traffic {
 public:
  Traffic(const NodeLoad& load, const Channels& channels) : load_(load), channels_(channels) {}

  const std::atomic<int64_t>& revision() const { return revision_; }

  absl::Status Prepare() {
    for (const Resource& resource : kWritten) QUORATE_RETURN_IF_ERROR(AddWriter(resource));
    first_revision_ = revision_;
    for (uint64_t server = 0; server < load_.api_servers; ++server) {
      for (size_t i = 0; i < std::size(kResources); ++i) {
        std::span<const Stored> objects;
        if (i < writers_.size()) objects = writers_[i].objects;
        watches_.emplace_back(kResources[i], objects, first_revision_, ChannelOf(server, i),
                              std::bind_front(&Traffic::OnEvent, this));
      }
    }
    while (!std::ranges::all_of(watches_, &ResourceWatch::created)) {
      QUORATE_RETURN_IF_ERROR(Exchange(channels_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NodeLoadResult> Run(const std::function<bool()>& stopped) {
    const Stopwatch::time_point start = Stopwatch::now();
    for (Writer& writer : writers_) writer.due = start;
    Stopwatch::time_point progress_due = start + kProgressPeriod;
    for (auto now = start; now < start + load_.duration && !stopped(); now = Stopwatch::now()) {
      if (progress_due <= now) {
        std::ranges::for_each(watches_, &ResourceWatch::RequestProgress);
        progress_due += kProgressPeriod;
      }
      Stopwatch::time_point next = progress_due;
      for (size_t i = 0; i < writers_.size(); ++i) {
        while (writers_[i].due <= now) QUORATE_RETURN_IF_ERROR(Write(i));
        next = std::min(next, writers_[i].due);
      }
      QUORATE_RETURN_IF_ERROR(Exchange(channels_, next - Stopwatch::now()));
    }
    while (result_.writes.size() < sent_ || events_ < sent_ * load_.api_servers) {
      QUORATE_RETURN_IF_ERROR(Exchange(channels_));
    }
    for (const ResourceWatch& each : watches_) result_.progress_reports += each.progress_reports();
    return std::move(result_);
  }

 private:
  struct Writer {
    Scatter order;
    std::chrono::nanoseconds period;
    // The mod_revision is 0 while a write is under way.
    std::vector<Stored> objects;
    Stopwatch::time_point due;
  };

  Channel& ChannelOf(uint64_t server, uint64_t resource) const {
    return *channels_[std::min(resource, kConnectionsEach - 1) * load_.api_servers + server];
  }

  absl::Status AddWriter(const Resource& resource) {
    const double period =
        1e9 / (resource.writes * load_.pace.share * static_cast<double>(load_.pace.nodes));
    Writer& writer = writers_.emplace_back(
        Writer{.order = Scatter(load_.pace.nodes * resource.per_node),
               .period = std::chrono::nanoseconds(static_cast<int64_t>(period))});
    const auto note = [&writer](const mvccpb::KeyValue& got) {
      writer.objects.push_back({got.mod_revision(), got.version()});
    };
    Listing listing(resource, load_.pace.nodes, *channels_[0],
                    {.page = kKeyPage, .keys_only = true, .visit = note});
    QUORATE_RETURN_IF_ERROR(listing.Await(channels_));
    revision_ = listing.revision();
    return absl::OkStatus();
  }

  absl::Status Write(size_t resource) {
    Writer& writer = writers_[resource];
    const uint64_t number = writer.order.Next();
    Stored& object = writer.objects[number];
    if (object.mod_revision == 0) {
      return absl::UnavailableError("a write got no response before its object was due again");
    }
    request_.Clear();
    AddWrite(kWritten[resource], number, object, request_);
    request_.add_failure()->mutable_request_range()->set_key(request_.compare(0).key());
    const int64_t before = std::exchange(object.mod_revision, 0);
    ChannelOf(sent_++ % load_.api_servers, resource)
        .Start({.method = "/etcdserverpb.KV/Txn",
                .requests = {request_.SerializeAsString()},
                .on_reply = [this, &object, before, floor = revision_.load()](
                                auto bytes) { return OnWritten(bytes, object, before, floor); },
                .on_success =
                    [this, due = writer.due](int replies) {
                      result_.writes.push_back(Stopwatch::now() - due);
                      return CheckOneReply(replies);
                    }});
    writer.due += writer.period;
    return absl::OkStatus();
  }

  // `floor` is the newest revision that was acknowledged when the write was sent.
  absl::Status OnWritten(std::string_view bytes, Stored& object, int64_t before, int64_t floor) {
    QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
    const int64_t revision = reply_.header().revision();
    if (!reply_.succeeded() || revision <= floor) {
      return absl::DataLossError(
          fmt::format("an update of revision {}, sent after revision {}, got succeeded={} at {}",
                      before, floor, reply_.succeeded(), revision));
    }
    object = {revision, object.version + 1};
    revision_ = std::max(revision_.load(), revision);
    AcknowledgedAt(revision) = Stopwatch::now();
    return absl::OkStatus();
  }

  void OnEvent(int64_t revision) {
    ++events_;
    const Stopwatch::time_point now = Stopwatch::now();
    result_.watch_lag = std::max(result_.watch_lag, now - std::min(now, AcknowledgedAt(revision)));
  }

  // The far future, until the write has its response.
  Stopwatch::time_point& AcknowledgedAt(int64_t revision) {
    const size_t index = revision - first_revision_;
    if (index >= acknowledged_.size())
      acknowledged_.resize(index + 1, Stopwatch::time_point::max());
    return acknowledged_[index];
  }

  const NodeLoad& load_;
  const Channels& channels_;
  std::vector<Writer> writers_;
  std::deque<ResourceWatch> watches_;
  int64_t first_revision_ = 0;
  std::atomic<int64_t> revision_ = 0;
  std::deque<Stopwatch::time_point> acknowledged_;
  uint64_t sent_ = 0;
  uint64_t events_ = 0;
  NodeLoadResult result_;
  etcdserverpb::TxnRequest request_;
  etcdserverpb::TxnResponse reply_;
};

}  // namespace

absl::StatusOr<NodeLoadResult> RunNodeLoad(const NodeLoad& load) {
  QUORATE_ASSIGN_OR_RETURN(const Channels channels, load.dial(load.api_servers * kConnectionsEach));
  Traffic traffic(load, channels);
  QUORATE_RETURN_IF_ERROR(traffic.Prepare());
  QUORATE_ASSIGN_OR_RETURN(const Channels for_chores, load.dial(load.api_servers));
  load.on_start();

  // On a thread of their own, so that checking a large response delays no write.
  std::atomic<bool> stopping = false;
  auto chores = std::async(std::launch::async, [&] {
    auto counts = RunChores(for_chores, load.pace, traffic.revision(), stopping);
    stopping = true;
    return counts;
  });
  absl::StatusOr<NodeLoadResult> result = traffic.Run([&] { return stopping || load.stopped(); });
  stopping = true;
  const absl::StatusOr<ChoreCounts> counts = chores.get();
  // A wrong answer must not hide behind an overload.
  if (absl::IsDataLoss(counts.status())) return counts.status();
  QUORATE_RETURN_IF_ERROR(result.status());
  QUORATE_ASSIGN_OR_RETURN(result->chores, counts);
  return result;
}

}  // namespace quorate::bench
