#include "operator/kube/cache_entry.h"

#include <zstd.h>

#include <nlohmann/json.hpp>

#include "member/common/base/check.h"

namespace quorate::kube {
namespace {

std::vector<uint8_t> Compress(const Json& object) {
  const std::vector<uint8_t> plain = Json::to_cbor(object);
  std::vector<uint8_t> compressed(ZSTD_compressBound(plain.size()));
  const size_t size =
      ZSTD_compress(compressed.data(), compressed.size(), plain.data(), plain.size(), 1);
  QUORATE_CHECK(ZSTD_isError(size) == 0, "cannot compress an object: {}", ZSTD_getErrorName(size));
  compressed.resize(size);
  compressed.shrink_to_fit();
  return compressed;
}

Json Decompress(const std::vector<uint8_t>& compressed) {
  std::vector<uint8_t> plain(ZSTD_getFrameContentSize(compressed.data(), compressed.size()));
  const size_t size =
      ZSTD_decompress(plain.data(), plain.size(), compressed.data(), compressed.size());
  QUORATE_CHECK(size == plain.size(), "cannot decompress an object: {}", ZSTD_getErrorName(size));
  return Json::from_cbor(plain);
}

}  // namespace

CacheEntry::CacheEntry(Json object, bool compressed, std::string group_name)
    : key(KeyOf(object)),
      uid(UidOf(object)),
      version(VersionOf(object)),
      group(std::move(group_name)) {
  if (compressed) {
    compressed_ = Compress(object);
  } else {
    uncompressed_ = std::make_shared<const Json>(std::move(object));
  }
}

Object CacheEntry::Read() const {
  return uncompressed_ ? uncompressed_ : std::make_shared<const Json>(Decompress(compressed_));
}

Object Read(const CacheEntryPtr& entry) { return entry ? entry->Read() : nullptr; }

}  // namespace quorate::kube
