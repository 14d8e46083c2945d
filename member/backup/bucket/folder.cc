#include "member/backup/bucket/folder.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "member/common/base/disk.h"
#include "member/common/base/quote.h"
#include "member/common/base/random.h"

namespace quorate::bucket {
namespace {

// Files are written here, and renamed once they are durable.
constexpr char kUploads[] = ".uploads";
// An upload that has not grown for so long belongs to a process that was killed.
constexpr time_t kAbandonedAfterSeconds = 3600;
constexpr size_t kPieceBytes = 256 << 10;

absl::Status SystemError(const std::string& path) {
  const std::string message = fmt::format("{}: {}", path, std::generic_category().message(errno));
  if (errno == ENOENT || errno == ENOTDIR) return absl::NotFoundError(message);
  return errno == EACCES ? absl::PermissionDeniedError(message) : absl::UnavailableError(message);
}

absl::StatusOr<struct stat> Stat(const std::string& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return SystemError(path);
  return info;
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Hidden files belong to us, to NFS or to a storage system's snapshots.
bool IsForeign(std::string_view name) { return name.starts_with('.') || name == "lost+found"; }

struct Root {
  absl::Status Check() const {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    const absl::StatusOr<struct stat> info = Stat(path);
    if (info.ok() ? S_ISDIR(info->st_mode) : !absl::IsNotFound(info.status())) return info.status();
    return absl::FailedPreconditionError(
        fmt::format("there is no folder {}; mount it or create it", path));
  }

  absl::StatusOr<std::string> PathOf(const std::string& key) const {
    for (const absl::string_view part : absl::StrSplit(key, '/')) {
      if (!part.empty() && part != "." && part != ".." && part.find('\0') == part.npos) continue;
      return absl::InvalidArgumentError(fmt::format("{} is not a file's name", Quoted(key)));
    }
    QUORATE_RETURN_IF_ERROR(Check());
    return JoinPath(path, key);
  }

  std::string Describe(std::string_view key) const {
    return fmt::format("file://{}/{}", path, key);
  }

  absl::Status Explain(std::string_view action, std::string_view key, absl::Status status) const {
    // An object is missing only if the folder is still there.
    if (absl::IsNotFound(status) && !Check().ok()) status = Check();
    if (status.ok()) return status;
    // DataLoss would mean that the archive is damaged.
    const bool is_outage = absl::IsDataLoss(status) || absl::IsInternal(status) ||
                           (absl::IsNotFound(status) && action != "read");
    return {is_outage ? absl::StatusCode::kUnavailable : status.code(),
            fmt::format("cannot {} {}: {}", action, Describe(key), Message(status))};
  }

  std::string path;
  std::stop_token stop;
};

class FileUpload final : public Upload {
 public:
  FileUpload(Root root, std::string key)
      : root_(std::move(root)), key_(std::move(key)), status_(Begin()) {}
  ~FileUpload() override {
    if (file_ != nullptr) unlink(temporary_.c_str());
  }

  absl::Status Write(std::string_view bytes) override {
    if (root_.stop.stop_requested()) status_.Update(absl::CancelledError("stopped"));
    if (status_.ok()) status_ = file_->Write(size_, bytes);
    size_ += bytes.size();
    return root_.Explain("write", key_, status_);
  }

  absl::Status Finish() override {
    if (status_.ok()) status_ = Publish();
    return root_.Explain("write", key_, status_);
  }

 private:
  absl::Status Begin() {
    QUORATE_RETURN_IF_ERROR(root_.PathOf(key_).status());
    const std::string uploads = JoinPath(root_.path, kUploads);
    QUORATE_RETURN_IF_ERROR(SystemDisk().CreateDirectory(uploads));
    temporary_ = fmt::format("{}/{:016x}", uploads, SystemRandom().Next());
    QUORATE_ASSIGN_OR_RETURN(file_, SystemDisk().Open(temporary_));
    // The new file has the time of the file system's clock, as the others do.
    QUORATE_ASSIGN_OR_RETURN(const struct stat own, Stat(temporary_));
    QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, SystemDisk().List(uploads));
    for (const std::string& name : names) {
      const std::string path = JoinPath(uploads, name);
      const absl::StatusOr<struct stat> other = Stat(path);
      if (other.ok() && other->st_mtime + kAbandonedAfterSeconds < own.st_mtime)
        unlink(path.c_str());
    }
    return absl::OkStatus();
  }

  absl::Status Publish() {
    QUORATE_RETURN_IF_ERROR(file_->Sync());
    QUORATE_ASSIGN_OR_RETURN(const std::string path, root_.PathOf(key_));
    QUORATE_RETURN_IF_ERROR(SystemDisk().CreateDirectory(ParentOf(path)));
    QUORATE_RETURN_IF_ERROR(SystemDisk().Rename(temporary_, path));
    file_.reset();
    return SystemDisk().SyncDirectory(ParentOf(path));
  }

  const Root root_;
  const std::string key_;
  std::string temporary_;
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
  // Last, because Begin sets the others.
  absl::Status status_;
};

// One listing. It holds the names of the folders that it is in.
class Walk {
 public:
  Walk(const Root& root, const std::string& start, const std::string& after, Visitor visit)
      : root_(root), start_(start), after_(after), visit_(visit) {}

  // `folder` is empty, or ends in a slash. Returns whether to go on.
  absl::StatusOr<bool> Through(const std::string& folder) const {
    QUORATE_ASSIGN_OR_RETURN(const std::vector<ListedObject> entries, Entries(folder));
    for (const ListedObject& entry : entries) {
      absl::StatusOr<bool> goes_on = true;
      if (entry.key.ends_with('/')) {
        goes_on = Through(entry.key);
      } else if (entry.key.starts_with(start_) && entry.key > after_) {
        goes_on = visit_(entry);
      }
      if (!goes_on.value_or(false)) return goes_on;
    }
    return true;
  }

  // Those that may matter, in order. A folder's key ends in a slash, so it sorts as its files do.
  absl::StatusOr<std::vector<ListedObject>> Entries(const std::string& folder) const {
    std::vector<ListedObject> entries;
    const auto names = SystemDisk().List(JoinPath(root_.path, folder));
    if (!names.ok() && !absl::IsNotFound(names.status())) return names.status();
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      const std::string key = folder + name;
      const bool in_range = (key.starts_with(start_) || start_.starts_with(key + "/")) &&
                            (key + "/" > after_ || after_.starts_with(key + "/"));
      if (IsForeign(name) || !in_range) continue;
      const absl::StatusOr<struct stat> info = Stat(JoinPath(root_.path, key));
      if (absl::IsNotFound(info.status())) continue;
      QUORATE_RETURN_IF_ERROR(info.status());
      entries.push_back({S_ISDIR(info->st_mode) ? key + "/" : key,
                         static_cast<uint64_t>(info->st_size),
                         static_cast<uint64_t>(info->st_mtime) * 1000});
    }
    // The folder may have been unmounted meanwhile.
    QUORATE_RETURN_IF_ERROR(root_.Check());
    std::ranges::sort(entries, {}, &ListedObject::key);
    return entries;
  }

 private:
  const Root& root_;
  const std::string& start_;
  const std::string& after_;
  const Visitor visit_;
};

class FolderBucket final : public Bucket {
 public:
  explicit FolderBucket(Root root) : root_(std::move(root)) {}

  std::string Describe(std::string_view key) const override { return root_.Describe(key); }

  std::unique_ptr<Upload> Put(const std::string& key) override {
    return std::make_unique<FileUpload>(root_, key);
  }

  absl::Status Get(const std::string& key, Sink sink) override {
    const absl::StatusOr<std::string> path = root_.PathOf(key);
    QUORATE_RETURN_IF_ERROR(root_.Explain("read", key, path.status()));
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path->c_str(), "rbe"), std::fclose);
    if (file == nullptr) return root_.Explain("read", key, SystemError(*path));
    std::string piece(kPieceBytes, '\0');
    while (std::feof(file.get()) == 0) {
      if (root_.stop.stop_requested()) return absl::CancelledError("stopped");
      const size_t size = std::fread(piece.data(), 1, piece.size(), file.get());
      if (std::ferror(file.get()) != 0) return root_.Explain("read", key, SystemError(*path));
      if (size > 0) QUORATE_RETURN_IF_ERROR(sink({piece.data(), size}));
    }
    return absl::OkStatus();
  }

  absl::Status List(const std::string& start, const std::string& after, Visitor visit) override {
    return root_.Explain("list", start, Walk(root_, start, after, visit).Through("").status());
  }

  // As in a bucket, a folder counts only if it holds an object.
  absl::StatusOr<std::vector<std::string>> Folders() override {
    const std::string all;
    const auto stop = [](const ListedObject& /*object*/) { return false; };
    const Walk walk(root_, all, all, stop);
    const auto entries = walk.Entries("");
    QUORATE_RETURN_IF_ERROR(root_.Explain("list", "", entries.status()));
    std::vector<std::string> names;
    for (const ListedObject& entry : *entries) {
      const absl::StatusOr<bool> is_empty =
          entry.key.ends_with('/') ? walk.Through(entry.key) : true;
      QUORATE_RETURN_IF_ERROR(root_.Explain("list", entry.key, is_empty.status()));
      if (!*is_empty) names.push_back(ParentOf(entry.key));
    }
    std::ranges::sort(names);
    return names;
  }

  // Empty folders stay, because an upload may be about to use them.
  absl::Status Delete(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) {
      const absl::StatusOr<std::string> path = root_.PathOf(key);
      QUORATE_RETURN_IF_ERROR(root_.Explain("delete", key, path.status()));
      if (unlink(path->c_str()) == 0 || errno == ENOENT) continue;
      return root_.Explain("delete", key, SystemError(*path));
    }
    return absl::OkStatus();
  }

 private:
  const Root root_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Bucket>> OpenFolder(const Options& options) {
  std::string path = options.location.prefix();
  while (path.ends_with('/')) path.pop_back();
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        fmt::format("{} is not a folder's full path; write the URL as file:///PATH",
                    Quoted(options.location.prefix())));
  }
  return std::make_unique<FolderBucket>(Root{path, options.stop});
}

}  // namespace quorate::bucket
