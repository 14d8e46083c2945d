#include "member/common/base/utf8.h"

#include <google/protobuf/stubs/common.h>

namespace quorate {

// Protobuf's own test, because text that fails it cannot go into a message.
bool IsUtf8(std::string_view text) {
  return google::protobuf::internal::IsStructurallyValidUTF8({text.data(), text.size()});
}

}  // namespace quorate
