#pragma once

// Writes fields in protobuf's wire format. Each field's number must be below 16, so that its tag is
// one byte.

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <string>
#include <string_view>

namespace quorate::etcd {

// The tag and a varint.
inline constexpr size_t kMaxNumberFieldBytes = 11;

// The size of a field that holds `size` bytes.
inline size_t FieldSize(size_t size) {
  return 1 + google::protobuf::io::CodedOutputStream::VarintSize64(size) + size;
}

// These return the end of what they wrote.
inline char* WriteTagged(int tag, uint64_t number, char* out) {
  *out = static_cast<char>(tag);
  return reinterpret_cast<char*>(google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
      number, reinterpret_cast<uint8_t*>(out + 1)));
}
inline char* WriteNumber(int field, uint64_t number, char* out) {
  return WriteTagged(field << 3, number, out);
}
// What precedes the `size` bytes of a field.
inline char* WriteFieldStart(int field, size_t size, char* out) {
  return WriteTagged(field << 3 | 2, size, out);
}

inline void AppendNumber(int field, uint64_t number, std::string& out) {
  std::array<char, kMaxNumberFieldBytes> bytes;
  out.append(bytes.data(), WriteNumber(field, number, bytes.data()) - bytes.data());
}

inline void AppendFieldStart(int field, size_t size, std::string& out) {
  std::array<char, kMaxNumberFieldBytes> bytes;
  out.append(bytes.data(), WriteFieldStart(field, size, bytes.data()) - bytes.data());
}

inline void AppendBytes(int field, std::string_view bytes, std::string& out) {
  AppendFieldStart(field, bytes.size(), out);
  out.append(bytes);
}

}  // namespace quorate::etcd
