// The fuzz targets: one for each of our parsers.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quorate::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Aborts if the product violates an invariant. Returns whether the parser accepted the input.
  bool (*run)(std::string_view input);
  // Inputs to start from. The parser accepts each.
  Inputs (*seeds)();
};

std::span<const Target> Targets();

// Each is explained where it is defined.
extern const Target kWebSocket, kGzip, kJsonRequest;
extern const Target kHttp, kHttpLimits, kCalls, kChannel, kPeerFrames, kHandshake, kLog, kBolt,
    kSnapshot, kSealed, kArchive, kArchiveNames, kS3Answers, kS3Place, kUrl, kSchedule, kDuration,
    kInteger, kQuantity, kToken, kJwt, kCertificates, kSourceEvents, kAzureListing, kOauthToken,
    kArchiveUrl;

}  // namespace quorate::fuzz
