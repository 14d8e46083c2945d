#include "tests/operator/access/fake_cluster.h"

#include <absl/strings/escaping.h>

#include <cstdlib>
#include <numeric>

#include "operator/access/memoized.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/plan.h"
#include "operator/plan/status/status.h"

namespace quorate::access {
namespace {

constexpr char kRootSecret[] = "demo-root";
constexpr char kState[] = "demo-state";

Report HealthyReport(const State& state, MemberId id) {
  Report report{.state = MemberState::kServing,
                .cluster_id = state.cluster_id,
                .id = id,
                .leader = state.members.front().id};
  for (const Member& member : state.members) {
    report.configuration.entries.push_back({member.id, member.name, /*voter=*/true});
    if (member.id != id) report.peers[member.id] = {.active = true, .caught_up = true};
  }
  return report;
}

void ExpectTrust(const std::string& holder, const std::string& certificate,
                 const std::string& verifier, const std::string& bundle, pki::Usage usage,
                 Time now) {
  const absl::Status verified =
      Memoized({certificate, bundle}, [&] { return pki::Verify(certificate, bundle, usage, now); });
  EXPECT_TRUE(verified.ok()) << verifier << " refuses " << holder << ": " << verified;
  EXPECT_GT(InfoOf(certificate)->not_after, now) << holder << " has expired";
}

}  // namespace

FakeCluster::FakeCluster(uint64_t seed) : random(seed) {
  Observed& observed = kube.observed;
  observed.now = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  observed.cluster = {.ns = "shop", .name = "demo"};
  observed.state = {.cluster_id = ClusterId{7}, .bootstrapped = true, .domain = "lab.test"};
  observed.services = {{"demo", {}}, {"demo-peers", {}}};
  observed.budget = {2};
  for (int i = 1; i <= 3; ++i) {
    const std::string name = MemberName(observed.cluster, observed.state->next_number++);
    const MemberId id{static_cast<uint64_t>(i)};
    observed.state->members.push_back({name, id, i, MemberPhase::kVoter, /*voted=*/true});
    observed.pvcs[name] = {.cluster_id = ClusterId{7}, .member_id = id, .slot = i, .bound = true};
    observed.nodes["under-" + name] = {.ready = true};
  }
  accounts = {.auth = true, .users = {{kRoot, {.roles = {kRoot}}}}};
}

FakeCluster::Observation FakeCluster::Observe(const Kube& copy) const {
  Observed observed = copy.observed;
  observed.now = now();
  observed.failed_steps = failed_steps_;
  const Secrets secrets(observed, copy.secrets, supplied);
  secrets.Assess(observed);
  for (auto& [member, files] : observed.security.files) {
    if (copy.stamps.contains(member)) files.pod_stamp = copy.stamps.at(member);
  }
  for (const Member& member : observed.state->members) {
    if (!observed.pods.contains(member.name)) continue;
    Report& report = observed.reports[member.name] = HealthyReport(*observed.state, member.id);
    report.auth = accounts.auth;
    report.follow = follow;
    for (const auto& [file, content] : loaded.at(MemberSecretName(member.name))) {
      report.tls_files[file] = absl::BytesToHexString(Sha256(content));
    }
  }
  observed.security.accounts = accounts;
  for (auto& [name, user] : observed.security.accounts->users) {
    user.has_password_of_secret =
        passwords.contains(name) && passwords.at(name) == secrets.PasswordOf(name);
  }
  return {copy, observed, secrets};
}

bool FakeCluster::CompareAndSwap(const std::string& object, const Observation& observation) {
  const int* seen = Find(observation.kube.versions, object);
  if (kube.versions[object] != (seen != nullptr ? *seen : 0)) return false;
  ++kube.versions[object];
  return true;
}

bool FakeCluster::Write(const std::string& name, const absl::StatusOr<SecretData>& data,
                        const Observation& observation) {
  if (!data.ok()) failed_steps_[last_step_] = {taken.back(), std::string(Message(data.status()))};
  if (!data.ok() || !CompareAndSwap(name, observation)) return false;
  for (const auto& [key, value] : *data) kube.secrets[name][key] = value;
  std::erase_if(kube.secrets[name], [](const auto& entry) { return entry.second.empty(); });
  if (IsSecretName(kube.observed.cluster, name)) kube.observed.secrets[name];
  return true;
}

void FakeCluster::Change(const ChangeAccounts& step, const Observation& observation) {
  using enum ChangeAccounts::Verb;
  const bool has_user = accounts.users.contains(step.user);
  const bool has_role = accounts.roles.contains(step.role);
  if (step.verb == kAddUser && !has_user) accounts.users[step.user];
  if ((step.verb == kAddUser && !has_user) || (step.verb == kSetPassword && has_user)) {
    passwords[step.user] = observation.secrets.PasswordOf(step.user);
  }
  if (step.verb == kDeleteUser) accounts.users.erase(step.user);
  if (step.verb == kGrantRole && has_user && (has_role || step.role == kRoot)) {
    accounts.users[step.user].roles.insert(step.role);
  }
  if (step.verb == kRevokeRole && has_user) accounts.users[step.user].roles.erase(step.role);
  if (step.verb == kAddRole) accounts.roles[step.role];
  if (step.verb == kDeleteRole) {
    accounts.roles.erase(step.role);
    for (auto& [name, user] : accounts.users) user.roles.erase(step.role);
  }
  if (step.verb == kGrantKeys && has_role) accounts.roles[step.role][step.keys] = step.rights;
  if (step.verb == kRevokeKeys && has_role) accounts.roles[step.role].erase(step.keys);
  if (step.verb == kEnableAuth || step.verb == kDisableAuth)
    accounts.auth = step.verb == kEnableAuth;
}

void FakeCluster::Act(const Step& step, const Observation& observation) {
  taken.push_back(Describe(step));
  last_step_ = StepKeyOf(step);
  Observed& stored = kube.observed;
  if (const auto* ensure = std::get_if<Ensure>(&step)) {
    if (Write(ensure->name, observation.secrets.Wanted(*ensure), observation) &&
        !ensure->user.empty()) {
      stored.security.user_secrets[ensure->name] = {.user = ensure->user};
    }
  } else if (const auto* rotate = std::get_if<Rotate>(&step)) {
    const CaSecrets& ca_secrets = observation.secrets.ca_secrets();
    Write(ca_secrets.SecretOf(rotate->trust_root), ca_secrets.After(*rotate), observation);
  } else if (const auto* password = std::get_if<NewRootPassword>(&step)) {
    if (Write(kRootSecret, observation.secrets.RootWithNewPassword(), observation)) {
      stored.security.password_request = password->request;
    }
  } else if (const auto* refresh = std::get_if<RefreshPod>(&step)) {
    if (!CompareAndSwap(refresh->name, observation)) return;
    kube.stamps[refresh->name] = observation.observed.security.files.at(refresh->name).stamp;
    nudged_.insert(MemberSecretName(refresh->name));
  } else if (const auto* start = std::get_if<StartPod>(&step)) {
    const std::string& name = start->member.name;
    stored.pods[name] = {.role = Role::kVoter, .node = "under-" + name, .ready = true};
    loaded[MemberSecretName(name)] = kube.secrets.at(MemberSecretName(name));
  } else if (const auto* save = std::get_if<SaveState>(&step)) {
    if (CompareAndSwap(kState, observation)) stored.state = save->state;
  } else if (const auto* deletion = std::get_if<Delete>(&step)) {
    ASSERT_EQ(deletion->kind, ObjectKind::kSecret);
    if (!CompareAndSwap(deletion->name, observation)) return;
    kube.secrets.erase(deletion->name);
    loaded.erase(deletion->name);
    stored.security.user_secrets.erase(deletion->name);
  } else if (const auto* change = std::get_if<ChangeAccounts>(&step)) {
    Change(*change, observation);
  } else if (const auto* quota = std::get_if<SetQuota>(&step)) {
    accounts.quotas[quota->subject] = {quota->limit, /*managed=*/true};
    if (quota->limit == 0) accounts.quotas.erase(quota->subject);
  } else {
    ADD_FAILURE() << "a healthy cluster has no need to " << Describe(step);
  }
}

Step FakeCluster::Next() const { return plan::Plan(Observe(kube).observed); }

Condition FakeCluster::Ready() const {
  return plan::Summarize(Observe(kube).observed, Next()).conditions.front();
}

void FakeCluster::Reconcile() {
  constexpr int kMostStepsInARow = 200;
  for (int i = 0; i < kMostStepsInARow; ++i) {
    const Observation observation = Observe(kube);
    const Step step = plan::Plan(observation.observed);
    if (!IsAct(step)) return;
    Act(step, observation);
  }
  ADD_FAILURE() << "Plan never rests; next it would " << Describe(Next());
}

void FakeCluster::AdvanceTime(std::chrono::seconds time) {
  kube.observed.now += time;
  failed_steps_.clear();
  for (const auto& [name, data] : kube.secrets) {
    if (name.ends_with("-ca") || frozen.contains(name)) continue;
    const bool due = now() - loaded_at_[name] >= 50s || Chance(nudged_.contains(name) ? 60 : 10);
    if (!due) continue;
    loaded[name] = data;
    loaded_at_[name] = now();
    nudged_.erase(name);
  }
}

void FakeCluster::Run(std::chrono::seconds time, std::chrono::seconds in_steps_of) {
  for (const Time end = now() + time; now() < end && !testing::Test::HasFailure();) {
    Reconcile();
    CheckTrust();
    AdvanceTime(in_steps_of);
    CheckTrust();
  }
}

bool FakeCluster::Settle() {
  for (int i = 0; i < 100 && !testing::Test::HasFailure(); ++i) {
    Run(10s);
    if (std::holds_alternative<Settled>(Next())) return true;
  }
  ADD_FAILURE() << "not settled: " << Ready().message;
  return false;
}

void FakeCluster::CheckTrust() const {
  using enum pki::Usage;
  for (const auto& [member, files] : loaded) {
    if (!files.contains("peer.crt")) continue;
    const std::string& signer = kube.secrets.at("demo-peer-ca").at("tls.crt");
    EXPECT_THAT(files.at("peer-ca.crt"), testing::HasSubstr(signer))
        << member << " refuses the operator";
    ExpectTrust(member, files.at("peer.crt"), "the operator",
                RotationState::Read(kube.secrets.at("demo-peer-ca"), "").Roots(), kServerAndClient,
                now());
    for (const auto& [other, theirs] : loaded) {
      if (theirs.contains("peer.crt")) {
        ExpectTrust(member, files.at("peer.crt"), other, theirs.at("peer-ca.crt"), kServerAndClient,
                    now());
      } else if (theirs.contains("tls.crt")) {
        ExpectTrust(member, files.at("server.crt"), other, theirs.at("ca.crt"), kServer, now());
        ExpectTrust(other, theirs.at("tls.crt"), member, files.at("ca.crt"), kClient, now());
      }
    }
  }
}

DeclaredUser& FakeCluster::Declare(const std::string& user, std::set<std::string> roles) {
  return kube.observed.security.users[user] = {
             .name = user, .uid = user, .roles = std::move(roles), .secret = "demo-user-" + user};
}

std::string FakeCluster::CreateOperation(RequestType type) {
  std::string uid = fmt::format("request-{}", kube.observed.requests.size());
  kube.observed.requests.push_back({.name = uid, .uid = uid, .type = type});
  return uid;
}

const RequestRecord& FakeCluster::Record(const std::string& uid) const {
  return *plan::FindRequestRecord(*kube.observed.state, uid);
}

SecretData AsSecret(const pki::KeyPair& pair, const std::string& roots) {
  return {{"tls.crt", pair.certificate}, {"tls.key", pair.key}, {"ca.crt", roots}};
}

pki::KeyPair NewCa(Time now, Duration lifetime) {
  return *pki::NewCa("the owner's", now, lifetime);
}

pki::KeyPair NewServer(const pki::KeyPair& ca, Time now) {
  return *pki::Issue(
      ca, {"etcd", {"demo.shop.svc"}, {}, pki::Usage::kServer, std::chrono::days(90)}, now);
}

std::vector<uint64_t> Seeds(uint64_t usual) {
  if (const char* only = std::getenv("QUORATE_SEED")) return {std::stoull(only)};
  const char* count = std::getenv("QUORATE_SEEDS");
  std::vector<uint64_t> seeds(count != nullptr ? std::stoull(count) : usual);
  std::iota(seeds.begin(), seeds.end(), 1);
  return seeds;
}

}  // namespace quorate::access
