#include "operator/model/accounts_json.h"

#include "operator/model/json_fields.h"
#include "operator/model/quantity.h"

namespace quorate::model {
namespace {

Rights ReadRights(const std::string& word) {
  if (word == "ReadWrite") return Rights::kReadWrite;
  return word == "Write" ? Rights::kWrite : Rights::kRead;
}

}  // namespace

DeclaredUser ReadUser(const Json& resource) {
  using Texts = std::map<std::string, std::string>;
  DeclaredUser user{.name = TextAt(resource, "/metadata/name"),
                    .uid = TextAt(resource, "/metadata/uid"),
                    .roles = At(resource, "/spec/roles", std::set<std::string>()),
                    .password = SecretKeyAt(resource, "/spec/passwordSecretRef"),
                    .secret = TextAt(resource, "/spec/secretTemplate/name"),
                    .labels = At(resource, "/spec/secretTemplate/labels", Texts()),
                    .annotations = At(resource, "/spec/secretTemplate/annotations", Texts())};
  if (user.secret.empty()) {
    user.secret = fmt::format("{}-user-{}", TextAt(resource, "/spec/cluster"), user.name);
  }
  return user;
}

Permissions ReadPermissions(const Json& resource) {
  Permissions permissions;
  for (const Json& entry : At(resource, "/spec/permissions", Json::array())) {
    const KeySpan keys =
        entry.contains("key") ? KeySpan{entry["key"]} : PrefixSpan(entry.at("prefix"));
    const Rights rights = ReadRights(entry.at("access"));
    Rights& held = permissions.try_emplace(keys, rights).first->second;
    if (held != rights) held = Rights::kReadWrite;
  }
  return permissions;
}

DeclaredQuota ReadQuota(const Json& resource) {
  if (const std::string user = TextAt(resource, "/spec/user"); !user.empty()) {
    return {{/*is_user=*/true, user}, At(resource, "/spec/requestsPerSecond", uint64_t{0})};
  }
  return {{/*is_user=*/false, TextAt(resource, "/spec/prefix")},
          static_cast<uint64_t>(Bytes(TextAt(resource, "/spec/storage")))};
}

Json WriteAccountStatus(const Condition& ready, const std::string& secret, const Json& resource,
                        Time now) {
  Json status = {{"observedGeneration", At(resource, "/metadata/generation", int64_t{0})},
                 {"conditions", Json::array({ShowCondition(ready, resource, now)})}};
  if (!secret.empty()) status["secretName"] = secret;
  return status;
}

}  // namespace quorate::model
