#pragma once

#include <openssl/types.h>

#include <string>

#include "member/common/base/status.h"

namespace quorate::net {

// Whether the dates in `context` let it replace one that works. Fails if its certificate is not
// valid yet, if each issuer that is sent with it is out of date, or if each trusted CA is. The
// files are for the message, and may be empty.
absl::Status CheckIsInForce(SSL_CTX* context, const std::string& cert_file,
                            const std::string& ca_file);

}  // namespace quorate::net
