#pragma once

#include <gmock/gmock.h>

#include <random>
#include <set>
#include <string>
#include <vector>

#include "operator/access/secrets.h"
#include "operator/model/status.h"

namespace quorate::access {

using namespace model;
using namespace std::chrono_literals;

// A model of a healthy cluster of three with real certificates: its Secrets, the copies of them
// that members and clients have loaded, and the users and roles that the members hold. Plan drives
// it.
class FakeCluster {
 public:
  // What the API server holds. An operator's copy may be old.
  struct Kube {
    Observed observed;
    ByName<SecretData> secrets;
    ByName<std::string> stamps;  // Of the pods.
    ByName<int> versions;        // Of Secrets, pods and the state.
  };

  struct Observation {
    Kube kube;
    Observed observed;
    Secrets secrets;
  };

  explicit FakeCluster(uint64_t seed = 1);

  // Adds the current time and the members' reports.
  Observation Observe(const Kube& copy) const;
  // Like a real write, it does nothing if its object has changed since the observation.
  void Act(const Step& step, const Observation& observation);

  Step Next() const;
  Condition Ready() const;
  // Takes steps until Plan has none, with no time passing.
  void Reconcile();

  // The kubelet refreshes a pod's files some time after its annotation has changed, and all other
  // files within a minute.
  void AdvanceTime(std::chrono::seconds time);
  // Reconciles and lets time pass in turn, with CheckTrust after each.
  void Run(std::chrono::seconds time, std::chrono::seconds in_steps_of = 10s);
  [[nodiscard]] bool Settle();

  // Fails the test if anyone holds a certificate that another would refuse.
  void CheckTrust() const;

  Spec& spec() { return kube.observed.cluster.spec; }
  Time now() const { return kube.observed.now; }
  DeclaredUser& Declare(const std::string& user, std::set<std::string> roles = {});
  // Creates a QuorateOperation, and returns its UID.
  std::string CreateOperation(RequestType type);
  const RequestRecord& Record(const std::string& uid) const;
  bool Chance(int percent) { return static_cast<int>(random() % 100) < percent; }

  Kube kube;
  SuppliedSecrets supplied;
  ByName<SecretData> loaded;     // By the Secret's name.
  std::set<std::string> frozen;  // Secrets whose copies are not refreshed.
  Accounts accounts;
  FollowReport follow;
  ByName<std::string> passwords;
  std::vector<std::string> taken;  // The description of each step.
  std::mt19937_64 random;

 private:
  bool CompareAndSwap(const std::string& object, const Observation& observation);
  bool Write(const std::string& name, const absl::StatusOr<SecretData>& data,
             const Observation& observation);
  void Change(const ChangeAccounts& step, const Observation& observation);

  ByName<Time> loaded_at_;
  std::set<std::string> nudged_;
  StepKey last_step_;
  std::map<StepKey, BackoffEntry> failed_steps_;
};

// A Secret as cert-manager writes it.
SecretData AsSecret(const pki::KeyPair& pair, const std::string& roots);
pki::KeyPair NewCa(Time now, Duration lifetime = std::chrono::days(90));
pki::KeyPair NewServer(const pki::KeyPair& ca, Time now);

// The seeds to run: QUORATE_SEED alone, or from 1 to QUORATE_SEEDS or else to `usual`.
std::vector<uint64_t> Seeds(uint64_t usual);

}  // namespace quorate::access
