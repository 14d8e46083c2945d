#include "member/archive/copy.h"

#include <algorithm>

#include "member/api/archive.pb.h"
#include "member/api/storage.pb.h"
#include "member/store/tables.h"

namespace quorate::archive {

absl::Status Detach(const Copy& copy, engine::Engine& engine) {
  using store::Table;
  engine::Batch batch;
  absl::Status parsed;
  api::AuthSettings auth;
  QUORATE_RETURN_IF_ERROR(engine.Scan(store::RecordKey(Table::kLeases),
                                      [&](std::string_view key, std::string_view value) {
                                        if (!store::IsArchived(key))
                                          batch.push_back({std::string(key), std::nullopt});
                                        if (Table{key.front()} == Table::kAuthSettings)
                                          parsed = store::Parse(value, auth);
                                        if (Table{key.front()} == Table::kLeases) {
                                          api::LeaseRecord lease;
                                          parsed = store::Parse(value, lease);
                                          // With an index of the old log, it would seem too young
                                          // to expire.
                                          lease.clear_index();
                                          store::Save(batch, Table::kLeases, key.substr(1), lease);
                                        }
                                        return parsed.ok();
                                      }));
  QUORATE_RETURN_IF_ERROR(parsed);
  // A signed token is void once this has passed its own, which may be from after the copy's point.
  auth.set_revision(auth.revision() + 1'000'000);
  store::Save(batch, Table::kAuthSettings, "", auth);
  api::ArchiveMark mark;
  mark.set_family(copy.family);
  store::Save(batch, Table::kArchiveMark, "", mark);
  return engine.Write(batch);
}

backup::Revisions Jump(int64_t served, WallTime now) {
  using namespace std::chrono;
  constexpr sys_days kEpoch = year(2026) / January / 1;
  const int64_t revision = std::max<int64_t>(std::min(served, backup::kMaxRevision) + 1'000'000'000,
                                             duration_cast<microseconds>(now - kEpoch).count());
  return {revision, revision};
}

}  // namespace quorate::archive
