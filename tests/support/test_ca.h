#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "member/common/net/tls.h"
#include "operator/pki/pki.h"
#include "tests/support/temp_dir.h"

namespace quorate {

// A certificate authority that puts what it issues into files.
class TestCa {
 public:
  const std::string& certificate() const { return pair_.certificate; }

  // A certificate for a client and for a server at `host`. By default it is valid now.
  pki::KeyPair Issue(const std::string& name, const std::string& host = "localhost",
                     WallTime from = WallTime::clock::now()) const {
    const pki::LeafRequest request{
        .common_name = name, .dns_names = {host}, .lifetime = std::chrono::hours(1)};
    return pki::Issue(pair_, request, from).value();
  }

  // Options that present `pair` and trust this CA.
  net::TlsOptions Options(const pki::KeyPair& pair,
                          net::ClientCertificates clients = net::ClientCertificates::kRequired) {
    return {Save(pair.certificate), Save(pair.key), Save(certificate()), clients};
  }

  // Returns the path of a new file.
  std::string Save(const std::string& content) {
    std::string path = fmt::format("{}/{}.pem", folder_.path(), ++files_);
    std::ofstream(path) << content;
    return path;
  }

 private:
  static constexpr std::chrono::days kWeek{7};

  pki::KeyPair pair_ = pki::NewCa("test", WallTime::clock::now() - kWeek, 2 * kWeek).value();
  TempDir folder_;
  int files_ = 0;
};

}  // namespace quorate
