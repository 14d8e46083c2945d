// What OpenSSL needs in order to read PEM from memory.
#pragma once

#include <openssl/bio.h>

#include <memory>
#include <string_view>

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

}  // namespace quorate
