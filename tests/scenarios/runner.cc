#include "tests/scenarios/runner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "member/common/base/check.h"
#include "member/replica/credentials.h"
#include "member/replica/replica.h"
#include "member/requests/kv.h"
#include "member/requests/leases.h"
#include "member/requests/login.h"
#include "member/requests/requests.h"
#include "tests/fakes/machines/log_damage.h"

namespace quorate::scenarios {
namespace {

namespace pb = etcdserverpb;
using std::chrono::milliseconds;
using std::chrono::seconds;

MemberId IdOf(const std::string& name) { return MemberId{std::stoull(name.substr(1))}; }

std::string Words(const std::string& enum_name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(enum_name), {{"_", " "}});
}

std::string Describe(const api::Configuration& configuration) {
  constexpr const char* kRoles[] = {"(learner)", "", "(joining)"};
  std::string text;
  for (const api::Member& member : configuration.members()) {
    text += fmt::format("{}m{}{}", text.empty() ? "" : ",", member.id(), kRoles[member.role()]);
  }
  return text;
}

std::string Describe(const api::ChangeOutcome& outcome) {
  if (outcome.has_applied()) {
    return fmt::format("applied at {}: {}", outcome.applied().index(),
                       Describe(outcome.applied().configuration()));
  }
  return fmt::format("refused: {} ({})",
                     Words(api::Refusal::Reason_Name(outcome.refused().reason())),
                     outcome.refused().detail());
}

std::string Describe(const api::Result& result) {
  return result.has_put() ? fmt::format("revision {}", result.revision()) : "ok";
}

std::string Describe(const pb::RangeResponse& response) {
  return response.kvs().empty() ? "no such key" : response.kvs(0).value();
}

std::string Describe(const pb::LeaseKeepAliveResponse& response) {
  return fmt::format("renewed for {}s", response.ttl());
}

std::string Describe(const pb::LeaseTimeToLiveResponse& response) {
  return fmt::format("{}s left of {}s", response.ttl(), response.grantedttl());
}

std::string Describe(const absl::Status& status) {
  return status.ok() ? "ok" : fmt::format("error: {}", Message(status));
}

template <typename T>
Reply<T> Describing(std::function<void(const std::string&)> finish) {
  return [finish = std::move(finish)](const absl::StatusOr<T>& result) {
    finish(result.ok() ? Describe(*result) : Describe(result.status()));
  };
}

}  // namespace

Line Line::Parse(const std::string& text) {
  Line line;
  for (const absl::string_view piece : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::string word(piece);
    const size_t equals = word.find('=');
    if (line.verb.empty()) {
      line.verb = word;
    } else if (equals == std::string::npos) {
      line.words.push_back(word);
    } else {
      line.options[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
  return line;
}

std::string Line::Option(const std::string& name, const std::string& otherwise) const {
  return options.contains(name) ? options.at(name) : otherwise;
}

int Line::Number(const std::string& name, int otherwise) const {
  return options.contains(name) ? std::stoi(options.at(name)) : otherwise;
}

void ScenarioRunner::Run(const Line& line) {
  if (line.verb == "cluster") return StartCluster(line);
  if (line.verb == "status") return PrintStatus();
  if (line.verb == "run") return world_->RunFor(milliseconds(line.Number("ms", 0)));
  if (!RunFault(line)) RunRequest(line);
}

void ScenarioRunner::StartCluster(const Line& line) {
  world_.emplace(1, replica::Options{
                        .token_ttl = seconds(line.Number("token-ttl", 300)),
                        .bcrypt_cost = 4,
                        .quota_bytes = line.Number("quota", -1),
                        .auto_compaction = {seconds(line.Number("keep-seconds", 0)),
                                            line.Number("keep-revisions", 0)},
                        .lease_checkpoint_interval = seconds(line.Number("checkpoint-seconds", 60)),
                        .snapshot_count = 0U + line.Number("snapshot-count", 10000),
                        .log_segment_bytes = 0U + line.Number("segment-bytes", 16 << 20),
                        .log_tail_bytes = 0U + line.Number("tail-bytes", 8 << 20)});
  if (line.Option("safety") != "off")
    world_->observer = [this](Machine& machine) { safety_.Observe(machine); };
  for (int i = 0; i < line.Number("voters", 3); ++i) {
    first_voters_.push_back(world_->AddMachine().Describe(api::Member::VOTER));
  }
  for (const auto& machine : world_->machines()) machine->Start();
  // The other members start just before m1's campaign, so that no index or term depends on chance.
  Bootstrap(Named("m1"));
  const raft::Core& first = Named("m1").replica()->core();
  world_->RunUntil([&] { return first.role() != raft::Core::Role::kFollower; }, seconds(2));
  for (const auto& machine : world_->machines()) Bootstrap(*machine);
  world_->RunFor(seconds(3));
}

void ScenarioRunner::Bootstrap(Machine& machine) {
  machine.host().Bootstrap(machines::World::kCluster, machine.id(), first_voters_).IgnoreError();
}

machines::Machine& ScenarioRunner::Named(const std::string& name) {
  while (world_->machines().size() < Raw(IdOf(name))) world_->AddMachine();
  return world_->machine(IdOf(name));
}

bool ScenarioRunner::RunFault(const Line& line) {
  const auto start = [&](Machine& machine) {
    machine.options().force_new_cluster = line.options.contains("force-new-cluster");
    machine.Start();
    if (machine.host().state() != host::Host::State::kBlank) return;
    line.options.contains("first-flags") ? Bootstrap(machine) : machine.Join();
  };
  // Changes the last byte of the first record, which is in a value, as no checksum would notice.
  const auto tamper = [](Machine& machine) {
    machine.FlushEngine();
    machine.Kill();
    ++machine.flushed().begin()->second.back();
    machine.Start();
  };
  const std::map<std::string, std::function<void(Machine&)>> faults = {
      {"tamper", tamper},
      {"start", start},
      {"kill", &Machine::Kill},
      {"power-off", &Machine::LosePower},
      {"wipe", &Machine::Wipe},
      {"pause", [&](Machine& machine) { machine.Pause(milliseconds(line.Number("ms", 0))); }},
      {"stall-disk",
       [&](Machine& machine) {
         machine.Stall(WorkerQueue::kLog, milliseconds(line.Number("ms", 0)));
       }},
      {"hang-disk",
       [&](Machine& machine) { machine.HangDisk(milliseconds(line.Number("ms", 0))); }},
      {"copy-disk",
       [&](Machine& machine) {
         copies_[machine.id()] = {machine.CopyDisk(), machines::LogTailBytes(machine)};
       }},
      {"restore-disk",
       [&](Machine& machine) { machine.RestoreDisk(copies_.at(machine.id()).first); }},
      {"cut-log",
       [&](Machine& machine) {
         machines::LoseLogTail(machine, copies_.at(machine.id()).second, /*zeroed=*/false);
       }},
      {"connect", [&](Machine& machine) { machine.host().OnConnected(IdOf(line.Option("to"))); }},
      {"isolate", [&](Machine& machine) { world_->Isolate(machine.id()); }},
      {"cut", [&](Machine& machine) { world_->Cut(machine.id(), IdOf(line.Option("to"))); }}};
  if (line.verb == "heal") {
    world_->Heal();
    return true;
  }
  if (!faults.contains(line.verb)) return false;
  for (const std::string& name : line.words) faults.at(line.verb)(Named(name));
  return true;
}

void ScenarioRunner::RunRequest(const Line& line) {
  const std::string label = line.Option("label");
  const int count = line.Number("count", 1);
  auto left = std::make_shared<int>(count);
  const Finish finish = [this, left, label, start = world_->now()](const std::string& result) {
    if (--*left > 0) return;
    const int64_t waited = Milliseconds(world_->now() - start) / 100;
    output_ += label.empty() ? result : fmt::format("{}: {}", label, result);
    output_ += waited == 0 ? "\n" : fmt::format(" [after {}.{}s]\n", waited / 10, waited % 10);
  };
  for (int i = 0; i < count; ++i) Request(line, *Named(line.Option("via", "m1")).replica(), finish);
  if (label.empty()) world_->RunUntil([&] { return *left == 0; }, seconds(30));
}

api::Caller ScenarioRunner::CallerOf(const Line& line) const {
  if (line.options.contains("token")) {
    return replica::CallerWithToken(tokens_.at(line.Option("token")));
  }
  api::Caller caller;
  if (line.options.contains("certificate")) {
    caller.set_certificate_name(line.Option("certificate"));
  } else {
    caller.set_trusted(true);
  }
  return caller;
}

void ScenarioRunner::Request(const Line& line, replica::Replica& via, const Finish& finish) {
  const std::string& verb = line.verb;
  if (verb == "add" || verb == "promote" || verb == "remove") {
    ChangeMembership(line, via, finish);
  } else if (verb == "move-leader") {
    via.MoveLeader(IdOf(line.words.at(0)), [finish](const auto& done) { finish(Describe(done)); });
  } else if (verb == "stop") {
    via.Stop([finish] { finish("stopped"); });
  } else if (verb == "get") {
    pb::RangeRequest request;
    request.set_key(line.words.at(0));
    request.set_revision(line.Number("revision", 0));
    request.set_serializable(line.options.contains("serializable"));
    requests::Range(via, CallerOf(line), request, Describing<pb::RangeResponse>(finish));
  } else if (verb == "keep-alive") {
    pb::LeaseKeepAliveRequest request;
    request.set_id(std::stoi(line.words.at(0)));
    requests::KeepLeaseAlive(via, CallerOf(line), request,
                             Describing<pb::LeaseKeepAliveResponse>(finish));
  } else if (verb == "time-to-live") {
    pb::LeaseTimeToLiveRequest request;
    request.set_id(std::stoi(line.words.at(0)));
    requests::LeaseTimeToLive(via, CallerOf(line), request,
                              Describing<pb::LeaseTimeToLiveResponse>(finish));
  } else if (verb == "alarms") {
    std::string text = "alarms:";
    for (const pb::AlarmMember& alarm : via.store().alarms().List()) {
      text += fmt::format(" {}(m{})", pb::AlarmType_Name(alarm.alarm()), alarm.memberid());
    }
    finish(text);
  } else if (verb == "catch-ups") {
    const replica::Stats& stats = via.stats();
    finish(fmt::format("keeps_log={} sent_from_disk={} sent_snapshots={}",
                       via.space().kept_log_bytes > 0, stats.log_entries_read > 0,
                       !stats.snapshots_to.empty()));
  } else if (verb == "login") {
    requests::LogIn(via, line.words.at(0), line.words.at(1),
                    [this, finish, user = line.words[0]](const absl::StatusOr<std::string>& token) {
                      tokens_[user] = token.value_or("");
                      finish(Describe(token.status()));
                    });
  } else {
    requests::Write(via, CallerOf(line), CommandFor(line), Describing<api::Result>(finish));
  }
}

api::Command ScenarioRunner::CommandFor(const Line& line) const {
  api::Command command;
  if (line.verb == "put") {
    command.mutable_put()->set_key(line.words.at(0));
    command.mutable_put()->set_value(line.words.at(1));
    command.mutable_put()->set_lease(line.Number("lease", 0));
  } else if (line.verb == "compact") {
    command.mutable_compact()->set_revision(std::stoi(line.words.at(0)));
  } else if (line.verb == "lease") {
    command.mutable_lease_grant()->set_id(std::stoi(line.words.at(0)));
    command.mutable_lease_grant()->set_ttl(line.Number("ttl", 0));
  } else if (line.verb == "revoke") {
    command.mutable_lease_revoke()->set_id(std::stoi(line.words.at(0)));
  } else if (line.verb == "disarm") {
    command.mutable_alarm()->set_action(pb::AlarmRequest::DEACTIVATE);
    command.mutable_alarm()->set_alarm(line.words.at(0) == "NOSPACE" ? pb::NOSPACE : pb::CORRUPT);
    command.mutable_alarm()->set_memberid(Raw(IdOf(line.words.at(1))));
  } else if (line.verb == "user") {
    command.mutable_user_add()->set_name(line.words.at(0));
    command.mutable_user_add()->set_password(line.words.at(1));
  } else if (line.verb == "password") {
    command.mutable_user_change_password()->set_name(line.words.at(0));
    command.mutable_user_change_password()->set_password(line.words.at(1));
  } else if (line.verb == "grant") {
    command.mutable_user_grant_role()->set_user(line.words.at(0));
    command.mutable_user_grant_role()->set_role(line.words.at(1));
  } else {
    QUORATE_CHECK(line.verb == "enable-auth", "there is no verb {}", line.verb);
    command.mutable_auth_enable();
  }
  return command;
}

void ScenarioRunner::ChangeMembership(const Line& line, replica::Replica& via,
                                      const Finish& finish) {
  const Machine& subject = Named(line.words.at(0));
  api::MembershipChange change;
  if (line.verb == "add") {
    const bool voter = line.Option("as") == "voter";
    *change.mutable_add() =
        Named(line.Option("url", subject.name()))
            .Describe(voter ? api::Member::JOINING_VOTER : api::Member::LEARNER);
    change.mutable_add()->set_id(Raw(subject.id()));
  } else if (line.verb == "promote") {
    change.set_promote(Raw(subject.id()));
  } else {
    change.set_remove(Raw(subject.id()));
  }
  change.set_expected_index(line.Number("expect", 0));
  change.set_request_id(line.Option("request"));
  via.ChangeMembership(CallerOf(line), change, Describing<api::ChangeOutcome>(finish));
}

void ScenarioRunner::PrintStatus() {
  for (const auto& machine : world_->machines()) {
    if (!machine->on()) continue;
    const admin::v1::InspectResponse view = machine->host().Inspect();
    output_ += fmt::format("{} {}", machine->name(), Words(view.State_Name(view.state())));
    if (machine->replica() == nullptr) {
      output_ += fmt::format(": {}\n", view.reason().substr(0, view.reason().find(';')));
      continue;
    }
    output_ +=
        fmt::format(" leader={} term={} log={}..{} applied={} members={}{}{}{}\n",
                    view.leader() == 0 ? "none" : fmt::format("m{}", view.leader()), view.term(),
                    view.first_index(), view.last_index(), view.applied_index(),
                    Describe(view.configuration()), view.stalled_ms() > 0 ? " stalled" : "",
                    machine->replica()->health().corrupt() ? " refusing" : "",
                    view.doubt_index() > 0 ? fmt::format(" doubt={}", view.doubt_index()) : "");
  }
}

}  // namespace quorate::scenarios
