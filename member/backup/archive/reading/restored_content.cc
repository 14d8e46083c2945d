#include "member/backup/archive/reading/restored_content.h"

#include "member/store/tables.h"

namespace quorate::archive {
namespace {

bool SortsAfterHistory(std::string_view key) {
  return key.substr(0, 1) > store::RecordKey(store::Table::kHistory);
}

absl::Status HistoryIsRewritten() {
  return absl::DataLossError(
      "the archive changes a revision that it has already recorded; restore an earlier point");
}

}  // namespace

absl::Status RestoredContent::Add(std::string_view key, std::string_view value) {
  if (SortsAfterHistory(key)) {
    others_[std::string(key)] = value;
    return absl::OkStatus();
  }
  if (key <= last_of_history_) return HistoryIsRewritten();
  last_of_history_ = key;
  return replacement_->Add(key, value);
}

absl::Status RestoredContent::Erase(std::string_view key) {
  if (!SortsAfterHistory(key)) return HistoryIsRewritten();
  others_.erase(std::string(key));
  return absl::OkStatus();
}

absl::Status RestoredContent::Install() {
  for (const auto& [key, value] : others_) QUORATE_RETURN_IF_ERROR(replacement_->Add(key, value));
  return replacement_->Install();
}

}  // namespace quorate::archive
