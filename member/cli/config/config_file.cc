#include "member/cli/config/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "member/cli/config/flags.h"
#include "member/common/base/utf8.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;

constexpr std::string_view kClientSection = "client-transport-security";
constexpr std::string_view kPeerSection = "peer-transport-security";
// The keys of its nested sections count as its own.
constexpr std::string_view kDiscoverySection = "discovery-config";

absl::StatusOr<std::string> ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.good()) {
    return absl::InvalidArgumentError(
        fmt::format("{} is over 1 MiB; give a configuration file", path));
  }
  if (!file.eof()) {
    return absl::InvalidArgumentError(fmt::format("cannot read the configuration file {}: {}", path,
                                                  std::generic_category().message(errno)));
  }
  text.resize(file.gcount());
  // yaml-cpp would take a file whose lines end in CR alone for one line.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

std::string FlagName(std::string_view section, const std::string& key) {
  if (section == kDiscoverySection) return "discovery-" + (key == "username" ? "user" : key);
  if (section.empty()) return key;
  const bool peer = section == kPeerSection;
  if (key.starts_with("allowed-")) return (peer ? "peer-cert-" : "client-cert-") + key;
  if (peer) return "peer-" + key;
  return key == "crl-file" ? "client-crl-file" : key;
}

absl::StatusOr<std::string> FlagText(const Flag& flag, const YAML::Node& value) {
  const auto is_scalar = [](const YAML::Node& item) { return item.IsScalar(); };
  if (value.IsSequence() && std::all_of(value.begin(), value.end(), is_scalar)) {
    return absl::StrJoin(value.as<std::vector<std::string>>(), ",");
  }
  if (!value.IsScalar()) {
    return absl::InvalidArgumentError("must be a value or a list of values; check the indentation");
  }
  const std::string text(absl::StripAsciiWhitespace(value.Scalar()));
  // In etcd's file, a bare number for a duration counts nanoseconds.
  const bool bare = !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
  return bare && flag.placeholder == "DURATION" ? text + "ns" : text;
}

class Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<Settings> Read(const std::vector<YAML::Node>& documents) {
    const auto filled = [](const YAML::Node& document) { return !document.IsNull(); };
    if (std::ranges::count_if(documents, filled) > 1) {
      return absl::InvalidArgumentError(
          fmt::format("{} has several YAML documents; keep one", path_));
    }
    for (const YAML::Node& document : documents) QUORATE_RETURN_IF_ERROR(ReadSection("", document));
    if (settings_.given.empty()) {
      settings_.warnings.push_back(
          {"configuration file sets nothing", path_, "every default applies"});
    }
    return std::move(settings_);
  }

 private:
  std::string Position(const YAML::Node& node) const {
    return fmt::format("{}:{}", path_, node.Mark().line + 1);
  }

  absl::Status ReadSection(std::string_view section, const YAML::Node& node) {
    if (node.IsNull()) return absl::OkStatus();
    if (!node.IsMap()) {
      return absl::InvalidArgumentError(
          fmt::format("{}: expected lines of the form `key: value`", Position(node)));
    }
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      if (section == kDiscoverySection ? entry.second.IsMap() : key == kDiscoverySection) {
        QUORATE_RETURN_IF_ERROR(ReadSection(kDiscoverySection, entry.second));
        continue;
      }
      const bool is_section = section.empty() && (key == kClientSection || key == kPeerSection);
      QUORATE_RETURN_IF_ERROR(is_section ? ReadSection(key, entry.second)
                                         : ReadEntry(section, entry.first, entry.second));
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(std::string_view section, const YAML::Node& key, const YAML::Node& value) {
    if (value.IsNull()) return absl::OkStatus();
    const std::string source = fmt::format("{}: {}", Position(key), key.Scalar());
    const std::string name = FlagName(section, key.Scalar());
    const Flag* flag =
        IsOnlyForCommandLine(name) || name == "config-file" ? nullptr : FindFlag(name);
    if (flag == nullptr && !section.empty() && section != kDiscoverySection) {
      // Ignoring a misspelled TLS key could leave a port less protected than the user thinks.
      return absl::InvalidArgumentError(
          fmt::format("{}: {} has no such key; correct or drop it", source, section));
    }
    if (flag == nullptr) {
      settings_.warnings.push_back({"unknown key ignored", source, "it names no flag"});
      return absl::OkStatus();
    }
    const absl::StatusOr<std::string> text = FlagText(*flag, value);
    if (!text.ok()) return flags::About(source, text.status());
    if (text->empty()) return absl::OkStatus();
    // A path in a Windows code page would name another folder.
    if (!IsUtf8(*text)) {
      return absl::InvalidArgumentError(
          fmt::format("{}: not UTF-8; save the file as UTF-8", source));
    }
    const auto [earlier, added] = settings_.given.emplace(flag->name, Setting{*text, source});
    if (added) return absl::OkStatus();
    return absl::InvalidArgumentError(
        fmt::format("{}: already set at {}; keep one", source, earlier->second.source));
  }

  const std::string path_;
  Settings settings_;
};

}  // namespace

absl::StatusOr<Settings> ReadConfigFile(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  try {
    return Reader(path).Read(YAML::LoadAll(text));
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        fmt::format("{}:{}: not valid YAML: {}; write `key: value`, and indent with plain spaces",
                    path, error.mark.line + 1, error.msg));
  }
}

}  // namespace quorate::cli
