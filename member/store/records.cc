#include "member/store/records.h"

#include "member/store/tables.h"

namespace quorate::store {

absl::Status ScanRecords(const engine::Reader& reader, std::string_view start,
                         absl::FunctionRef<absl::Status(std::string_view, std::string_view)> take) {
  absl::Status taken;
  QUORATE_RETURN_IF_ERROR(reader.Scan(start, [&](std::string_view key, std::string_view value) {
    if (IsDerived(key)) return false;
    taken = take(key, value);
    return taken.ok();
  }));
  return taken;
}

absl::StatusOr<RecordRun> ReadRecords(const engine::Reader& reader, std::string_view start,
                                      size_t bytes, bool (*wanted)(std::string_view)) {
  RecordRun run;
  api::Records records;
  size_t read = 0;
  QUORATE_RETURN_IF_ERROR(reader.Scan(start, [&](std::string_view key, std::string_view value) {
    if (IsDerived(key)) return false;
    if (wanted != nullptr && !wanted(key)) return true;
    if (read >= bytes) {
      run.next = key;
      return false;
    }
    records.add_keys(key.data(), key.size());
    records.add_values(value.data(), value.size());
    read += key.size() + value.size();
    return true;
  }));
  run.encoded = records.SerializeAsString();
  return run;
}

absl::Status AddRecords(const api::Records& records, engine::Replacement& replacement) {
  if (records.keys_size() != records.values_size()) {
    return absl::DataLossError("a run of records is malformed");
  }
  for (int i = 0; i < records.keys_size(); ++i) {
    QUORATE_RETURN_IF_ERROR(replacement.Add(records.keys(i), records.values(i)));
  }
  return absl::OkStatus();
}

}  // namespace quorate::store
