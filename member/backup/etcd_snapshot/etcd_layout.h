// The buckets and keys of etcd's database. etcd's own numbers are big-endian.
#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <string>
#include <string_view>

namespace quorate::etcd_snapshot::etcd {

// An encoded etcdserverpb::AlarmMember -> nothing.
inline constexpr char kAlarms[] = "alarm";
inline constexpr char kAuth[] = "auth";
// Name -> authpb::Role, and name -> authpb::User.
inline constexpr char kRoles[] = "authRoles";
inline constexpr char kUsers[] = "authUsers";
// store::EtcdRevisionKey -> mvccpb::KeyValue. An empty value only marks a revision as reached.
inline constexpr char kHistory[] = "key";
// Id -> the first three fields of api::LeaseRecord.
inline constexpr char kLeases[] = "lease";
inline constexpr char kMeta[] = "meta";
// These describe the old cluster, so no restore reads them.
inline constexpr const char* kClusterBuckets[] = {"cluster", "members", "members_removed"};

// In kAuth: one byte, and a number.
inline constexpr char kAuthEnabled[] = "authEnabled";
inline constexpr char kAuthRevision[] = "authRevision";

// In kMeta: two revision keys, two numbers, and a text such as "3.6.0" that 3.5 does not write.
inline constexpr char kFinishedCompaction[] = "finishedCompactRev";
inline constexpr char kScheduledCompaction[] = "scheduledCompactRev";
inline constexpr char kAppliedIndex[] = "consistent_index";
inline constexpr char kAppliedTerm[] = "term";
inline constexpr char kStorageVersion[] = "storageVersion";

inline constexpr size_t kNumberBytes = 8;

inline std::string EncodeNumber(uint64_t number) {
  std::string bytes(kNumberBytes, '\0');
  boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(bytes.data()), number);
  return bytes;
}

// Reads the first kNumberBytes, which must be there.
inline uint64_t DecodeNumber(std::string_view bytes) {
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(bytes.data()));
}

}  // namespace quorate::etcd_snapshot::etcd
