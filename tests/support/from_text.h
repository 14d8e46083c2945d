#pragma once

#include <google/protobuf/text_format.h>

#include <string>

#include "member/common/base/check.h"

namespace quorate {

// A message from protobuf's text format.
template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  QUORATE_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message), "{}", text);
  return message;
}

}  // namespace quorate
