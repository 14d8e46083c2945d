#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "member/common/api/command.pb.h"
#include "tests/fakes/machines/machine.h"
#include "tests/fakes/machines/safety.h"

namespace quorate::scenarios {

// One line of a scenario: a verb, then words and name=value options in any order.
struct Line {
  static Line Parse(const std::string& text);

  std::string Option(const std::string& name, const std::string& otherwise = "") const;
  int Number(const std::string& name, int otherwise) const;

  std::string verb;
  std::vector<std::string> words;
  std::map<std::string, std::string> options;
};

// Runs a scenario's lines on simulated machines. README.md lists the verbs.
class ScenarioRunner {
 public:
  void Run(const Line& line);
  // What has been printed since the last call.
  std::string TakeOutput() { return std::exchange(output_, {}); }
  const absl::Status& safety() const { return safety_.status(); }

 private:
  using Machine = machines::Machine;
  using Finish = std::function<void(const std::string& result)>;

  void StartCluster(const Line& line);
  void Bootstrap(Machine& machine);
  bool RunFault(const Line& line);
  void RunRequest(const Line& line);
  void Request(const Line& line, replica::Replica& via, const Finish& finish);
  void ChangeMembership(const Line& line, replica::Replica& via, const Finish& finish);
  api::Command CommandFor(const Line& line) const;
  api::Caller CallerOf(const Line& line) const;
  void PrintStatus();
  Machine& Named(const std::string& name);

  std::optional<machines::World> world_;
  machines::Safety safety_;
  std::vector<api::Member> first_voters_;
  std::map<std::string, std::string> tokens_;
  // With the length that the log had then.
  std::map<MemberId, std::pair<Machine::DiskCopy, size_t>> copies_;
  std::string output_;
};

}  // namespace quorate::scenarios
