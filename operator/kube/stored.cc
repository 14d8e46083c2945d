#include "operator/kube/stored.h"

#include <zstd.h>

#include <nlohmann/json.hpp>

#include "member/common/base/check.h"

namespace quorate::kube {
namespace {

std::vector<uint8_t> Pack(const Json& object) {
  const std::vector<uint8_t> plain = Json::to_cbor(object);
  std::vector<uint8_t> packed(ZSTD_compressBound(plain.size()));
  const size_t size = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1);
  QUORATE_CHECK(ZSTD_isError(size) == 0, "cannot pack an object: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  packed.shrink_to_fit();
  return packed;
}

Json Unpack(const std::vector<uint8_t>& packed) {
  std::vector<uint8_t> plain(ZSTD_getFrameContentSize(packed.data(), packed.size()));
  const size_t size = ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
  QUORATE_CHECK(size == plain.size(), "cannot unpack an object: {}", ZSTD_getErrorName(size));
  return Json::from_cbor(plain);
}

}  // namespace

Stored::Stored(Json object, bool packed, std::string group_name)
    : key(KeyOf(object)),
      uid(UidOf(object)),
      version(VersionOf(object)),
      group(std::move(group_name)) {
  if (packed) {
    packed_ = Pack(object);
  } else {
    whole_ = std::make_shared<const Json>(std::move(object));
  }
}

Object Stored::Read() const {
  return whole_ ? whole_ : std::make_shared<const Json>(Unpack(packed_));
}

Object Read(const Held& held) { return held ? held->Read() : nullptr; }

}  // namespace quorate::kube
