#include "tests/operator/access/fake_cluster.h"

namespace quorate::access {
namespace {

// Which of the holder's client certificates the verifier's members accept, and on which port.
std::set<std::string> Admitted(const FakeCluster& holder, const FakeCluster& verifier) {
  const SecretData& trusted = verifier.loaded.at("demo-1-tls");
  ByName<std::string> certificates = {
      {"operator", holder.Observe(holder.kube).secrets.ForOperator()->certificate}};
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
  FakeCluster first;
  FakeCluster second;
  for (FakeCluster* fake : {&first, &second}) {
    fake->Declare("app");
    ASSERT_TRUE(fake->Settle());
  }
  EXPECT_THAT(Admitted(first, first),
              testing::UnorderedElementsAre("demo-root/tls.crt as client",
                                            "demo-user-app/tls.crt as client",
                                            "demo-2-tls/peer.crt as peer", "operator as peer"));
  EXPECT_THAT(Admitted(first, second), testing::IsEmpty());
}

TEST(Isolation, ClustersThatAreGivenOneCaShareTheirClientsAndNothingElse) {
  FakeCluster first;
  FakeCluster second;
  const pki::KeyPair shared = NewCa(first.now());
  for (FakeCluster* fake : {&first, &second}) {
    fake->supplied["mine"] = AsSecret(shared, shared.certificate);
    fake->spec().ca_secret = "mine";
    fake->Declare("app");
    ASSERT_TRUE(fake->Settle());
  }
  EXPECT_THAT(Admitted(first, second),
              testing::UnorderedElementsAre("demo-root/tls.crt as client",
                                            "demo-user-app/tls.crt as client"));
}

}  // namespace
}  // namespace quorate::access
