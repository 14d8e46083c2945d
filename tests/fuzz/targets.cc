#include "tests/fuzz/targets.h"

namespace quorate::fuzz {

std::span<const Target> Targets() {
  static const Target kAll[] = {
      kHttp,         kHttpLimits,   kCalls,        kChannel,    kPeerFrames, kHandshake,
      kLog,          kBolt,         kSnapshot,     kSealed,     kArchive,    kArchiveNames,
      kS3Answers,    kS3Place,      kUrl,          kSchedule,   kDuration,   kInteger,
      kQuantity,     kToken,        kJwt,          kWebSocket,  kGzip,       kJsonRequest,
      kCertificates, kSourceEvents, kAzureListing, kOauthToken, kArchiveUrl};
  return kAll;
}

}  // namespace quorate::fuzz
