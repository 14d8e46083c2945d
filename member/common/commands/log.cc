#include "member/common/commands/log.h"

#include "member/common/base/escape.h"
#include "member/common/client/past_methods.h"
#include "member/common/reports/json.h"
#include "member/common/reports/table.h"
#include "member/common/reports/text.h"

namespace quorate::commands {
namespace {

using admin::v1::LogResponse;
using Change = LogResponse::Change;
using reports::Json;

// A restore or a recovery adds about this much to the revision, or more.
constexpr int64_t kLeastJump = 999'000'000;

std::string KindOf(const Change& change) {
  if (!change.deleted()) return change.version() == 1 ? "create" : "update";
  if (change.author().cause() == api::Author::LEASE_EXPIRED) return "expire";
  return change.author().cause() == api::Author::LEASE_REVOKED ? "revoke" : "delete";
}

// A user's own name is in quotes if it has a parenthesis.
std::string UserText(const Change& change) {
  const api::Author& author = change.author();
  if (!change.has_author()) return "(unknown)";
  if (author.cause() == api::Author::LEASE_EXPIRED) return "(lease)";
  if (author.user().empty()) return author.trusted() ? "(admin)" : "(none)";
  return author.user().starts_with('(') ? Escaped(author.user()) : EscapedIfOdd(author.user());
}

reports::Row RowOf(const Change& change) {
  return {std::to_string(change.revision()),
          change.has_author() ? reports::FormatExactTime(change.author().time_ms()) : "(unknown)",
          UserText(change),
          KindOf(change) + (change.undone() ? " (undone)" : ""),
          change.deleted() ? "-" : reports::FormatBytes(change.value_bytes()),
          EscapedIfOdd(change.key())};
}

Json JsonOf(const Change& change, bool archived) {
  Json json = {{"revision", change.revision()}, {"time", nullptr}, {"user", nullptr}};
  if (change.has_author()) {
    json["time"] = reports::FormatExactTime(change.author().time_ms());
    reports::SetBytes(json, "user", change.author().user());
    if (change.author().trusted() && KindOf(change) != "expire") json["admin"] = true;
  }
  json["change"] = KindOf(change);
  if (change.undone()) json["undone"] = true;
  reports::SetBytes(json, "key", change.key());
  if (!change.deleted()) json["valueBytes"] = change.value_bytes();
  if (change.lease() != 0) json["lease"] = fmt::format("{:x}", change.lease());
  json["source"] = archived ? "archive" : "store";
  return json;
}

// Goes back through the store, and then through the archive, one snapshot at a time.
class LogReader {
 public:
  LogReader(const Context& context, const LogOptions& options, bool has_archive)
      : context_(context),
        options_(options),
        has_archive_(has_archive),
        left_(options.limit == 0 ? UINT64_MAX : options.limit) {
    request_.set_key(options.keys.First());
    request_.set_range_end(options.keys.RangeEnd());
  }

  absl::Status Run() {
    absl::Status read = ReadAll();
    QUORATE_RETURN_IF_ERROR(
        context_.print(context_.json ? JsonText(read.ok()) : Footer(read.ok())));
    return read;
  }

 private:
  absl::Status ReadAll() {
    QUORATE_ASSIGN_OR_RETURN(LogResponse page, Ask());
    while (true) {
      // What a compaction has left is shown last, unless an older source has the whole of it.
      const bool goes_on = has_archive_ && page.first_revision() > 1;
      const int64_t whole_from = page.first_revision();
      QUORATE_RETURN_IF_ERROR(Show(page, whole_from));
      if (left_ == 0) return absl::OkStatus();
      const bool reached_compaction =
          !page.more() || page.changes().rbegin()->revision() < whole_from;
      LogResponse older;
      if (reached_compaction) {
        if (goes_on) {
          QUORATE_ASSIGN_OR_RETURN(older, AskArchiveBefore(whole_from));
        }
        if (older.last_revision() + 1 < whole_from) {
          gaps_.emplace_back(older.last_revision() + 1, whole_from - 1);
        }
        QUORATE_RETURN_IF_ERROR(ShowLeftovers(std::move(page), older.last_revision() + 1));
        if (left_ == 0 || older.last_revision() == 0) return absl::OkStatus();
        ChooseArchive(request_);
      } else {
        QUORATE_ASSIGN_OR_RETURN(older, Ask());
      }
      page = std::move(older);
    }
  }

  // Shows the rest of the current source, back to revision `oldest`.
  absl::Status ShowLeftovers(LogResponse page, int64_t oldest) {
    while (true) {
      QUORATE_RETURN_IF_ERROR(Show(page, oldest));
      if (left_ == 0 || !page.more() || page.changes().rbegin()->revision() < oldest) {
        return absl::OkStatus();
      }
      QUORATE_ASSIGN_OR_RETURN(page, Ask());
    }
  }

  absl::StatusOr<LogResponse> Ask() {
    request_.set_limit(std::min<uint64_t>(left_, client::kMaxLogPage));
    return context_.Call(client::kLog, request_, kReadingDeadline);
  }

  absl::StatusOr<LogResponse> AskArchiveBefore(int64_t revision) {
    if (!request_.has_archive() && !context_.json) {
      context_.tell(fmt::format("Reading the archive for the revisions before {}.\n", revision));
    }
    if (!request_.has_archive()) {
      QUORATE_RETURN_IF_ERROR(AwaitUpload(context_, revision - 1, !options_.keys.archive_url));
    }
    admin::v1::LogRequest request = request_;
    ChooseArchive(request);
    if (request.before_revision() == 0 || request.before_revision() >= revision) {
      request.set_before_revision(revision);
      request.set_before_sub(0);
    }
    return context_.Call(client::kLog, request, kReadingDeadline);
  }

  void ChooseArchive(admin::v1::LogRequest& request) const {
    request.mutable_archive()->set_url(options_.keys.archive_url.value_or(""));
  }

  // Shows the changes that come next, back to revision `oldest`, and moves the request past them.
  absl::Status Show(const LogResponse& page, int64_t oldest) {
    std::vector<reports::Row> rows;
    for (const Change& change : page.changes()) {
      if (left_ == 0 || change.revision() < oldest) break;
      if (WasShown(change)) continue;
      if (shown_++ == 0) rows.push_back({"REVISION", "TIME", "USER", "CHANGE", "SIZE", "KEY"});
      context_.json ? changes_.push_back(JsonOf(change, request_.has_archive()))
                    : rows.push_back(RowOf(change));
      request_.set_before_revision(change.revision());
      request_.set_before_sub(change.sub());
      any_undone_ = any_undone_ || change.undone();
      --left_;
    }
    return context_.json ? absl::OkStatus() : context_.print(reports::Table(rows, widths_));
  }

  bool WasShown(const Change& change) const {
    return shown_ > 0 && std::pair(change.revision(), change.sub()) >=
                             std::pair(request_.before_revision(), request_.before_sub());
  }

  std::string JsonText(bool succeeded) {
    Json gaps = Json::array();
    for (const auto& [first, last] : gaps_) gaps.push_back({{"first", first}, {"last", last}});
    return reports::JsonText({{"changes", std::move(changes_)},
                              {"compactedRevisions", std::move(gaps)},
                              {"reachedEnd", succeeded && left_ > 0}});
  }

  std::string Footer(bool succeeded) const {
    std::string text = shown_ == 0 && succeeded ? "No change was found.\n" : "";
    for (const auto& [first, last] : gaps_) {
      text += fmt::format(
          "Revisions {} to {} are compacted{}{}. Of them, only the values that lived on are "
          "known.\n",
          first, last, last - first >= kLeastJump ? " or were skipped by a restore" : "",
          has_archive_ ? ", and not in the archive" : "");
    }
    if (any_undone_)
      text += "A restore has gone back to before the changes that are marked undone.\n";
    if (left_ == 0) text += "There may be older changes; see them with --limit.\n";
    return text;
  }

  const Context& context_;
  const LogOptions& options_;
  const bool has_archive_;
  // For the current source, before the last change that was shown.
  admin::v1::LogRequest request_;
  uint64_t left_;
  uint64_t shown_ = 0;
  bool any_undone_ = false;
  std::vector<std::pair<int64_t, int64_t>> gaps_;
  std::vector<size_t> widths_;
  Json changes_ = Json::array();
};

}  // namespace

absl::Status ShowLog(const Context& context, const LogOptions& options) {
  QUORATE_RETURN_IF_ERROR(options.keys.Validate());
  QUORATE_ASSIGN_OR_RETURN(const auto cluster, context.Call(client::kDescribePast, {}));
  return LogReader(context, options, cluster.has_archive() || options.keys.archive_url).Run();
}

}  // namespace quorate::commands
