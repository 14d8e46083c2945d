#include "member/cli/config/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <optional>
#include <set>
#include <system_error>

#include "member/cli/config/flags.h"
#include "member/cli/config/yaml_entries.h"
#include "member/common/base/utf8.h"
#include "member/common/flags/go_syntax.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;

constexpr std::string_view kClientSection = "client-transport-security";
constexpr std::string_view kPeerSection = "peer-transport-security";
// The keys of its nested sections count as its own.
constexpr std::string_view kDiscoverySection = "discovery-config";
constexpr std::string_view kSocketSection = "socket-options";

// etcd also reads keys that are the names of its Go fields, and has no other key for a CRL. Such a
// key may protect a port, so it is never ignored.
constexpr std::string_view kClientFields = "clienttlsinfo";
constexpr std::string_view kPeerFields = "peertlsinfo";
constexpr std::string_view kHostsField = "hostwhitelist";

constexpr std::string_view kSections[] = {kClientSection, kPeerSection, kSocketSection,
                                          kClientFields, kPeerFields};

// The placeholders of the flags that take a number.
constexpr std::string_view kNumeric[] = {"BYTES", "COST",    "COUNT", "DURATION",
                                         "MS",    "SECONDS", "YEARS"};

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

bool HoldsGoFields(std::string_view section) {
  return section == kClientFields || section == kPeerFields;
}

// Empty for a Go field that has no flag.
std::string FlagName(std::string_view section, const std::string& key) {
  if (HoldsGoFields(section)) {
    if (key != "crlfile") return "";
    return section == kPeerFields ? "peer-crl-file" : "client-crl-file";
  }
  if (section == kDiscoverySection) return "discovery-" + (key == "username" ? "user" : key);
  if (section.empty()) return key;
  if (section == kSocketSection) return "socket-" + key;
  const bool peer = section == kPeerSection;
  if (key.starts_with("allowed-")) return (peer ? "peer-cert-" : "client-cert-") + key;
  if (peer) return "peer-" + key;
  return key == "crl-file" ? "client-crl-file" : key;
}

// YAML also writes whole numbers as 1e6 or 100.0, and Helm writes every large number that way.
std::optional<int64_t> YamlInteger(std::string text) {
  std::erase(text, '_');
  if (const absl::StatusOr<int64_t> integer = flags::GoInteger(text); integer.ok()) return *integer;
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || number != std::trunc(number) ||
      std::abs(number) >= 0x1p63) {
    return std::nullopt;
  }
  return static_cast<int64_t>(number);
}

absl::StatusOr<std::string> FlagText(const Flag& flag, const YAML::Node& value) {
  const auto is_scalar = [](const YAML::Node& item) { return item.IsScalar(); };
  if (value.IsSequence() && std::all_of(value.begin(), value.end(), is_scalar)) {
    return absl::StrJoin(value.as<std::vector<std::string>>(), ",");
  }
  if (!value.IsScalar()) {
    return absl::InvalidArgumentError("must be a value or a list of values; check the indentation");
  }
  std::string text(absl::StripAsciiWhitespace(value.Scalar()));
  const std::optional<int64_t> number = YamlInteger(text);
  if (!number || std::ranges::count(kNumeric, flag.placeholder) == 0) return text;
  // In etcd's file, a bare number for a duration counts nanoseconds.
  return fmt::format("{}{}", *number, flag.placeholder == "DURATION" ? "ns" : "");
}

class Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<Settings> Read(const std::vector<YAML::Node>& documents) {
    const auto filled = [](const YAML::Node& document) { return !document.IsNull(); };
    const auto first = std::ranges::find_if(documents, filled);
    if (first != documents.end()) QUORATE_RETURN_IF_ERROR(ReadSection("", *first));
    if (std::ranges::count_if(documents, filled) > 1) {
      Warn("later YAML documents ignored", path_, "as in etcd, only the first counts");
    }
    if (settings_.given.empty())
      Warn("configuration file sets nothing", path_, "every default applies");
    // Only on the command line does etcd insist on both.
    if (settings_.given.contains("listen-client-urls") &&
        !settings_.given.contains("advertise-client-urls")) {
      const Flag& flag = *FindFlag("advertise-client-urls");
      settings_.given.emplace(flag.name, Setting{std::string(flag.default_text), path_});
      Warn("advertise-client-urls is not set", path_,
           fmt::format("clients are told {}", flag.default_text));
    }
    return std::move(settings_);
  }

 private:
  std::string Position(const YAML::Node& node) const {
    return fmt::format("{}:{}", path_, node.Mark().line + 1);
  }

  std::string Source(const YAML::Node& key) const {
    return fmt::format("{}: {}", Position(key), key.Scalar());
  }

  void Warn(std::string phrase, std::string names, std::string reason) {
    settings_.warnings.push_back({std::move(phrase), std::move(names), std::move(reason)});
  }

  absl::Status ReadSection(std::string_view section, const YAML::Node& node) {
    if (node.IsNull()) return absl::OkStatus();
    if (!node.IsMap()) {
      return absl::InvalidArgumentError(
          fmt::format("{}: expected lines of the form `key: value`", Position(node)));
    }
    const absl::StatusOr<std::vector<YamlEntry>> entries = EntriesOf(node);
    if (!entries.ok()) return flags::About(Position(node), entries.status());
    for (const YamlEntry& entry : *entries) {
      if (entry.overridden) {
        Warn("repeated key ignored", Source(entry.key), "as in etcd, the last one counts");
      } else if (section == kDiscoverySection ? entry.value.IsMap()
                                              : entry.name == kDiscoverySection) {
        QUORATE_RETURN_IF_ERROR(ReadSection(kDiscoverySection, entry.value));
      } else if (section.empty() && std::ranges::count(kSections, entry.name) > 0) {
        QUORATE_RETURN_IF_ERROR(ReadSection(entry.name, entry.value));
      } else {
        QUORATE_RETURN_IF_ERROR(ReadEntry(section, entry));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(std::string_view section, const YamlEntry& entry) {
    if (entry.value.IsNull()) return absl::OkStatus();
    const std::string source = Source(entry.key);
    const std::string name = FlagName(section, entry.name);
    const Flag* flag =
        IsOnlyForCommandLine(name) || name == "config-file" ? nullptr : FindFlag(name);
    if (HoldsGoFields(section) ? flag == nullptr : name == kHostsField) {
      return absl::InvalidArgumentError(fmt::format(
          "{}: of etcd's Go fields only CRLFile is read; use the key that has the flag's name",
          source));
    }
    if (flag == nullptr) {
      Warn("unknown key ignored", source,
           section.empty() ? "it names no flag" : fmt::format("{} has no such key", section));
      return absl::OkStatus();
    }
    const absl::StatusOr<std::string> text = FlagText(*flag, entry.value);
    if (!text.ok()) return flags::About(source, text.status());
    // For these two, empty is not the same as the default.
    const bool empty_counts = flag->name == "initial-cluster-token" || flag->name == "auth-token";
    if (text->empty() && !empty_counts) return absl::OkStatus();
    // A path in a Windows code page would name another folder.
    if (!IsUtf8(*text)) {
      return absl::InvalidArgumentError(
          fmt::format("{}: not UTF-8; save the file as UTF-8", source));
    }
    if (!section.empty()) in_section_.insert(name);
    Setting setting{*text, source};
    const auto [kept, added] = settings_.given.emplace(flag->name, setting);
    if (added) return absl::OkStatus();
    // etcd 3.7 reads neither a flag's old name, nor a TLS key outside its section.
    const bool wins = !section.empty() || (name == flag->name && !in_section_.contains(name));
    if (wins) std::swap(kept->second, setting);
    Warn("repeated key ignored", setting.source, fmt::format("{} counts", kept->second.source));
    return absl::OkStatus();
  }

  const std::string path_;
  Settings settings_;
  // The flags that a key within a section has set.
  std::set<std::string> in_section_;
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
