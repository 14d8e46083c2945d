#include "tests/operator/access/site.h"

namespace quorate::access {
namespace {

// Which of the holder's certificates the verifier's members take from a caller, on which port.
std::set<std::string> Admitted(const Site& holder, const Site& verifier) {
  const SecretData& trusted = verifier.loaded.at("demo-1-tls");
  ByName<std::string> certificates = {
      {"operator", holder.Look(holder.kube).secrets.ForOperator()->certificate}};
  for (const char* secret : {"demo-root", "demo-user-app", "demo-2-tls"}) {
    for (const auto& [key, value] : holder.kube.secrets.at(secret)) {
      if (key.ends_with(".crt") && !key.ends_with("ca.crt")) {
        certificates[fmt::format("{}/{}", secret, key)] = value;
      }
    }
  }
  std::set<std::string> admitted;
  for (const auto& [name, certificate] : certificates) {
    for (const auto& [port, bundle] : {std::pair("client", "ca.crt"), {"peer", "peer-ca.crt"}}) {
      if (pki::Verify(certificate, trusted.at(bundle), pki::Usage::kClient, verifier.now()).ok()) {
        admitted.insert(fmt::format("{} as {}", name, port));
      }
    }
  }
  return admitted;
}

TEST(Isolation, EachCertificateOpensOnlyItsOwnPortOfItsOwnCluster) {
  // They have the same name and namespace, as a cluster and its successor do.
  Site first;
  Site second;
  for (Site* site : {&first, &second}) {
    site->Declare("app");
    ASSERT_TRUE(site->Settle());
  }
  EXPECT_THAT(Admitted(first, first),
              testing::UnorderedElementsAre("demo-root/tls.crt as client",
                                            "demo-user-app/tls.crt as client",
                                            "demo-2-tls/peer.crt as peer", "operator as peer"));
  EXPECT_THAT(Admitted(first, second), testing::IsEmpty());
}

TEST(Isolation, ClustersThatAreGivenOneCaShareTheirClientsAndNothingElse) {
  Site first;
  Site second;
  const pki::KeyPair shared = NewCa(first.now());
  for (Site* site : {&first, &second}) {
    site->given["mine"] = AsSecret(shared, shared.certificate);
    site->spec().ca_secret = "mine";
    site->Declare("app");
    ASSERT_TRUE(site->Settle());
  }
  EXPECT_THAT(Admitted(first, second),
              testing::UnorderedElementsAre("demo-root/tls.crt as client",
                                            "demo-user-app/tls.crt as client"));
}

}  // namespace
}  // namespace quorate::access
