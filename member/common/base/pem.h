// Reading PEM with OpenSSL.
#pragma once

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>
#include <string_view>
#include <vector>

namespace quorate {

// `text` must outlive the reader.
inline std::shared_ptr<BIO> ReaderOf(std::string_view text) {
  return {BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())),
          BIO_free};
}

// A pem_password_cb. Without it, OpenSSL would ask on the terminal for an encrypted key's password.
inline int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*argument*/) {
  return -1;
}

struct PemChain {
  std::vector<std::unique_ptr<X509, decltype(&X509_free)>> certificates;
  // False if a damaged certificate ended the reading.
  bool complete = false;
};

// Reads the remaining certificates of `reader`, and skips other blocks. OpenSSL's error queue is
// left with the reason for stopping, even if that is only the end of the text.
inline PemChain ReadPemChain(BIO* reader) {
  PemChain chain;
  while (X509* next = PEM_read_bio_X509(reader, nullptr, NoPassword, nullptr)) {
    chain.certificates.emplace_back(next, X509_free);
  }
  chain.complete = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  return chain;
}

}  // namespace quorate
