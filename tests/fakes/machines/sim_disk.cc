#include "tests/fakes/machines/sim_disk.h"

#include <algorithm>

namespace quorate::machines {
namespace {

constexpr size_t kSector = 512;

std::string Parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool IsAtOrUnder(const std::string& path, const std::string& root) {
  return path == root || path.starts_with(root + "/");
}

std::string Tear(std::string old_bytes, std::string new_bytes, SeededRandom& rng) {
  const size_t size = rng.Chance(0.5) ? old_bytes.size() : new_bytes.size();
  const size_t longest = std::max(old_bytes.size(), new_bytes.size());
  old_bytes.resize(longest);
  new_bytes.resize(longest);
  const double survival = rng.Below(3) / 2.0;
  for (size_t at = 0; at < longest; at += kSector) {
    if (rng.Chance(survival)) old_bytes.replace(at, kSector, new_bytes, at, kSector);
  }
  old_bytes.resize(size);
  return old_bytes;
}

}  // namespace

class SimDisk::SimFile final : public File {
 public:
  SimFile(SimDisk& disk, std::shared_ptr<Inode> inode) : disk_(disk), inode_(std::move(inode)) {}

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    QUORATE_RETURN_IF_ERROR(disk_.Change());
    const size_t end = offset + bytes.size();
    if (end > size() && end - size() <= disk_.Free()) Resize(end);
    if (offset < size()) {
      bytes = bytes.substr(0, size() - offset);
      inode_->bytes.replace(offset, bytes.size(), bytes);
      inode_->dirty.emplace_back(offset, end);
    }
    return end <= size() ? absl::OkStatus() : disk_.Refuse();
  }

  absl::Status Truncate(uint64_t size) override {
    QUORATE_RETURN_IF_ERROR(disk_.Change());
    Resize(size);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    QUORATE_RETURN_IF_ERROR(disk_.Change());
    const auto dirty = std::exchange(inode_->dirty, {});
    if (disk_.failing_syncs_ > 0) {
      --disk_.failing_syncs_;
      ++disk_.harm_.failed_syncs;
      return absl::InternalError("input/output error");
    }
    for (const std::shared_ptr<Inode>& other : std::exchange(disk_.cached_, {})) {
      if (other->cached) other->synced = *std::exchange(other->cached, std::nullopt);
    }
    inode_->synced.resize(size());
    for (const auto& [from, to] : dirty) {
      for (size_t at = from / kSector * kSector; at < std::min(to, size()); at += kSector) {
        inode_->synced.replace(at, kSector, inode_->bytes, at, kSector);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AwaitWriteback() override {
    QUORATE_RETURN_IF_ERROR(disk_.Change());
    if (size() != inode_->synced.size()) return absl::OkStatus();
    inode_->dirty.clear();
    inode_->cached = inode_->bytes;
    disk_.cached_.push_back(inode_);
    return absl::OkStatus();
  }

  absl::Status Lock() override { return absl::OkStatus(); }

 private:
  size_t size() const { return inode_->bytes.size(); }

  void Resize(size_t to) {
    inode_->dirty.emplace_back(std::min(size(), to), to);
    inode_->bytes.resize(to);
  }

  SimDisk& disk_;
  std::shared_ptr<Inode> inode_;
};

absl::Status SimDisk::Change() {
  if (changes_until_stop_ && (*changes_until_stop_)-- <= 0) stopped_ = true;
  return stopped_ ? absl::InternalError("the disk has stopped") : absl::OkStatus();
}

uint64_t SimDisk::Used() const {
  uint64_t bytes = held_ + engine_bytes_;
  for (const auto& [path, inode] : names_) bytes += inode->bytes.size();
  return bytes;
}

uint64_t SimDisk::Free() const {
  if (full_) return 0;
  return capacity_ ? *capacity_ - std::min(*capacity_, Used()) : uint64_t{1} << 50;
}

absl::Status SimDisk::Refuse() {
  ++harm_.refused_writes;
  if (held_ == 0) ++harm_.writes_past_reserve;
  return absl::ResourceExhaustedError(fmt::format("no space left on device{}", kMakeRoom));
}

absl::Status SimDisk::Hold(uint64_t bytes) {
  if (bytes > held_ + Free()) return absl::ResourceExhaustedError("no room for the reserve");
  held_ = bytes;
  return absl::OkStatus();
}

absl::Status SimDisk::SetEngineBytes(uint64_t bytes) {
  if (bytes > engine_bytes_ + Free()) return Refuse();
  engine_bytes_ = bytes;
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<File>> SimDisk::Open(const std::string& path) {
  if (!directories_.contains(Parent(path))) return absl::NotFoundError(path);
  if (!names_.contains(path)) {
    QUORATE_RETURN_IF_ERROR(Change());
    names_[path] = std::make_shared<Inode>();
  }
  return std::make_unique<SimFile>(*this, names_[path]);
}

absl::StatusOr<std::string> SimDisk::Read(const std::string& path) {
  if (!names_.contains(path)) return absl::NotFoundError(path);
  return names_[path]->bytes;
}

absl::StatusOr<std::vector<std::string>> SimDisk::List(const std::string& directory) {
  if (!directories_.contains(directory)) return absl::NotFoundError(directory);
  std::set<std::string> paths = directories_;
  for (const auto& [path, inode] : names_) paths.insert(path);
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    if (Parent(path) == directory) names.push_back(path.substr(directory.size() + 1));
  }
  return names;
}

absl::Status SimDisk::CreateDirectory(const std::string& directory) {
  QUORATE_RETURN_IF_ERROR(Change());
  directories_.insert(directory);
  return absl::OkStatus();
}

absl::Status SimDisk::SyncDirectory(const std::string& directory) {
  QUORATE_RETURN_IF_ERROR(Change());
  std::erase_if(synced_names_, [&](const auto& name) { return Parent(name.first) == directory; });
  for (const auto& name : names_) {
    if (Parent(name.first) == directory) synced_names_.insert(name);
  }
  return absl::OkStatus();
}

absl::Status SimDisk::Rename(const std::string& from, const std::string& to) {
  QUORATE_RETURN_IF_ERROR(Change());
  if (!names_.contains(from)) return absl::NotFoundError(from);
  names_[to] = names_.extract(from).mapped();
  // A rename is atomic, so the file never comes back under both names.
  synced_names_.erase(from);
  return absl::OkStatus();
}

absl::Status SimDisk::Remove(const std::string& path) {
  QUORATE_RETURN_IF_ERROR(Change());
  std::erase_if(names_, [&](const auto& name) { return IsAtOrUnder(name.first, path); });
  std::erase_if(directories_, [&](const auto& name) { return IsAtOrUnder(name, path); });
  return absl::OkStatus();
}

void SimDisk::Revive() {
  changes_until_stop_.reset();
  stopped_ = false;
}

void SimDisk::Erase() {
  held_ = engine_bytes_ = 0;
  directories_.clear();
  names_.clear();
  synced_names_.clear();
}

void SimDisk::LosePower(SeededRandom& rng) {
  Names survivors;
  for (const auto& [path, inode] : synced_names_) {
    if (names_.contains(path) || rng.Chance(0.5)) survivors[path] = inode;
  }
  for (const auto& [path, inode] : names_) {
    if (rng.Chance(0.5)) survivors[path] = inode;
  }
  for (const auto& [path, inode] : survivors) {
    if (inode->bytes != inode->synced) {
      inode->bytes = Tear(inode->synced, inode->bytes, rng);
      ++harm_.torn_files;
    }
    inode->synced = inode->bytes;
    inode->cached.reset();
    directories_.insert(Parent(path));
  }
  names_ = synced_names_ = survivors;
}

SimDisk::Files SimDisk::Copy() const {
  Files files;
  for (const auto& [path, inode] : names_) files[path] = inode->bytes;
  return files;
}

void SimDisk::Restore(const Files& files) {
  Erase();
  for (const auto& [path, bytes] : files) {
    directories_.insert(Parent(path));
    synced_names_[path] = names_[path] = std::make_shared<Inode>(Inode{bytes, bytes});
  }
}

void SimDisk::Overwrite(const std::string& path, const std::string& bytes) {
  *names_.at(path) = {bytes, bytes};
}

}  // namespace quorate::machines
