#include "member/backup/founding.h"

#include "member/base/check.h"
#include "member/engine/rocks_engine.h"
#include "member/replica/data_dir.h"
#include "member/replica/genesis.h"
#include "member/store/tables.h"

namespace quorate::backup {
namespace {

// A data directory that no replica runs on has no use for a loop or for peers.
class Offline final : public Executor, public replica::Transport {
 public:
  void Defer(Task) override { Refuse(); }
  void After(Duration, Task) override { Refuse(); }
  void Offload(Lane, Task, Task) override { Refuse(); }
  void SetPeers(const std::vector<api::Member>&) override { Refuse(); }
  void Send(MemberId, const api::PeerMessage&) override { Refuse(); }

 private:
  static void Refuse() { QUORATE_CHECK(false, "nothing runs while a data directory is made"); }
};

absl::Status Fill(engine::Engine& engine, RecordSource source, const api::Position& position,
                  const api::Configuration& configuration) {
  QUORATE_ASSIGN_OR_RETURN(const auto content, engine.Replace());
  QUORATE_ASSIGN_OR_RETURN(const Revisions revisions,
                           source([&](std::string_view key, std::string_view value) {
                             return content->Add(key, value);
                           }));
  QUORATE_RETURN_IF_ERROR(content->Install());

  api::Progress progress;
  *progress.mutable_applied() = position;
  progress.set_revision(revisions.current);
  progress.set_compact_revision(revisions.compacted);
  engine::Batch batch;
  store::Save(batch, store::Table::kMembers, "", configuration);
  store::Save(batch, store::Table::kProgress, "", progress);
  return engine.Write(batch);
}

}  // namespace

absl::Status FoundDataDir(Disk& disk, const std::string& path, const Founding& founding,
                          RecordSource source) {
  api::LogWrite log = replica::FirstEntries(founding.voters);
  const api::Entry first = log.entries(0);
  log.clear_entries();
  log.mutable_reset()->set_index(first.index());
  log.mutable_reset()->set_term(first.term());

  SystemClock clock;
  SystemRandom random;
  Offline offline;
  replica::Environment environment{clock, disk, offline, random, offline, engine::OpenRocksEngine};
  const replica::Options options{.data_dir = path};
  QUORATE_ASSIGN_OR_RETURN(const auto directory, replica::DataDir::Open(options, environment));
  QUORATE_CHECK(directory->blank(), "founding on a directory in use: path={}", path);
  return directory->Initialize(founding.cluster, founding.self, log, [&](engine::Engine& engine) {
    return Fill(engine, source, log.reset(), first.configuration());
  });
}

}  // namespace quorate::backup
