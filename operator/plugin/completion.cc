#include "operator/plugin/completion.h"

#include <CLI/CLI.hpp>

#include "operator/plugin/session.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// The last line tells the shell not to offer files.
constexpr char kNoFiles[] = ":4\n";

// What the words before the last have said.
struct Typed {
  Typed(const CLI::App& app, const std::vector<std::string>& words) : command(&app) {
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      const std::string name = word.substr(0, word.find('='));
      if (!word.starts_with('-')) {
        const auto found =
            command->get_subcommands([&](const CLI::App* each) { return each->check_name(word); });
        found.empty() ? arguments.push_back(word) : void(command = found.front());
        continue;
      }
      if (word.starts_with("-n") && name.size() > 2) options.ns = word.substr(2);
      const CLI::Option* of_kubectl = app.get_option_no_throw(name);
      const CLI::Option* option =
          of_kubectl != nullptr ? of_kubectl : command->get_option_no_throw(name);
      if (option == nullptr || option->get_expected_min() == 0) continue;
      awaits_value = name == word && ++i == words.size();
      if (awaits_value || of_kubectl == nullptr) continue;
      const std::string value = name == word ? words[i] : word.substr(name.size() + 1);
      option->check_lname("namespace") ? void(options.ns = value)
                                       : options.kubectl.flags.push_back(name + "=" + value);
    }
  }

  const CLI::App* command;
  std::vector<std::string> arguments;
  Options options;
  bool awaits_value = false;
};

std::vector<std::string> Flags(const CLI::App& app, const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::App* each : {&command, &app}) {
    for (const CLI::Option* option : each->get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
  }
  return flags;
}

std::vector<std::string> Arguments(const Typed& typed, const std::stop_token& stop) {
  std::vector<std::string> names;
  for (const CLI::App* each : typed.command->get_subcommands(nullptr))
    names.push_back(each->get_name());
  const auto positionals = typed.command->get_options(
      [](const CLI::Option* option) { return option->get_positional(); });
  if (typed.arguments.size() >= positionals.size()) return names;
  const std::string next = positionals[typed.arguments.size()]->get_name(/*positional=*/true);
  if (next == "WHAT") return {"ca", "root-password"};
  if (next != "CLUSTER" && next != "MEMBER") return names;
  const absl::StatusOr<Session> session = Session::Connect(typed.options, stop);
  if (!session.ok()) return names;
  for (const Json& cluster :
       session->List(resources::kCluster, {session->cluster.ns}).value_or(Json())) {
    const std::string name = kube::KeyOf(cluster).name;
    if (next == "CLUSTER") names.push_back(name);
    if (next == "CLUSTER" || name != typed.arguments.front()) continue;
    for (const Json& member : At(cluster, "/status/members"))
      names.push_back(TextAt(member, "/name"));
  }
  return names;
}

}  // namespace

std::string Complete(const CLI::App& app, std::vector<std::string> words,
                     const std::stop_token& stop) {
  const std::string begun = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const Typed typed(app, words);
  // The value may well be a file.
  if (typed.awaits_value) return ":0\n";
  const auto all = begun.starts_with('-') ? Flags(app, *typed.command) : Arguments(typed, stop);
  std::string text;
  for (const std::string& candidate : std::set(all.begin(), all.end())) {
    if (candidate.starts_with(begun)) text += candidate + "\n";
  }
  return text + kNoFiles;
}

}  // namespace quorate::plugin
