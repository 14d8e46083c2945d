# What the operator, the plugin and the proxy may use too.
add_subdirectory(common/api)
quorate_library(common/base LINKS absl::status absl::statusor absl::any_invocable absl::strings
                absl::flat_hash_map absl::flat_hash_set absl::btree absl::time fmt::fmt
                spdlog::spdlog OpenSSL::Crypto PkgConfig::crypt PkgConfig::xxhash Threads::Threads
                protobuf::libprotobuf)
target_compile_definitions(quorate_base PRIVATE QUORATE_VERSION="${PROJECT_VERSION}")
quorate_library(common/net USES base LINKS PkgConfig::nghttp2 OpenSSL::SSL)
quorate_library(common/metrics USES base LINKS PkgConfig::prometheus)
quorate_library(common/client USES api net)
quorate_library(common/flags USES api net LINKS absl::time)
quorate_library(common/etcd USES api base)
quorate_library(common/reports USES api base LINKS absl::time)
quorate_library(common/commands USES client etcd reports)
quorate_library(common/rpc USES api net metrics LINKS PkgConfig::zlib)

# The proxy uses only the libraries above, which keeps Raft and RocksDB out of it.
quorate_library(proxy USES etcd rpc flags)
quorate_program(quorate-proxy proxy)

# Consensus and storage.
quorate_library(raft USES api base)
quorate_library(wal USES api base)
quorate_library(engine USES base LINKS PkgConfig::rocksdb PkgConfig::isal)
quorate_library(store USES api engine etcd)
quorate_library(replica PARTS leader membership snapshot space USES raft wal store)

# Serving clients and peers.
quorate_library(requests USES replica)
quorate_library(watch USES replica)
quorate_library(peer USES replica net LINKS PkgConfig::prometheus)
quorate_library(host USES replica)
quorate_library(diagnosis USES store rpc)
quorate_library(audit USES diagnosis reports)

# Backup and restore.
quorate_library(backup/bucket USES api base LINKS PkgConfig::curl PkgConfig::sodium PkgConfig::zstd
                PkgConfig::pugixml absl::time)
quorate_library(backup/etcd_snapshot USES replica)
quorate_library(backup/archive PARTS writing reading USES etcd_snapshot bucket host)
quorate_library(backup/restore USES archive client LINKS PkgConfig::grpc)

quorate_library(past USES archive client)

# A standby calls its source as the proxy calls a cluster.
quorate_library(follow PARTS leader USES archive requests proxy reports)
# In a coroutine, g++ 14 does not see that a StatusOr has a value once it is OK.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 14)
  target_compile_options(quorate_follow PRIVATE -Wno-maybe-uninitialized)
endif()

# The handlers of the API, and the program.
quorate_library(service PARTS concurrency jwt metrics USES diagnosis audit watch restore follow past)
quorate_library(cli PARTS config discovery server commands USES peer service flags commands
                LINKS PkgConfig::yaml PkgConfig::zlib resolv)
quorate_program(quorate cli)
# With glibc's allocator, a write takes about a third more CPU. Sanitizers bring their own.
if(NOT QUORATE_SANITIZE)
  target_link_libraries(quorate PRIVATE PkgConfig::jemalloc)
  # Shared, RocksDB pays a call for each use of a thread's variables. The order matters: named
  # first, the archive leaves the shared library with nothing to give.
  target_link_libraries(quorate PRIVATE quorate_engine -l:librocksdb.a snappy z bz2 lz4 zstd)
endif()
add_dependencies(quorate quorate-proxy)
