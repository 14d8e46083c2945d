add_subdirectory(api)

quorate_library(base LINKS absl::status absl::statusor absl::any_invocable absl::strings
                absl::flat_hash_map absl::flat_hash_set absl::btree absl::time fmt::fmt
                spdlog::spdlog OpenSSL::Crypto PkgConfig::crypt PkgConfig::xxhash Threads::Threads
                protobuf::libprotobuf)
target_compile_definitions(quorate_base PRIVATE QUORATE_VERSION="${PROJECT_VERSION}")
quorate_library(raft USES api base)
quorate_library(wal USES api base)
quorate_library(engine USES base LINKS PkgConfig::rocksdb)
quorate_library(store USES api engine)
quorate_library(replica USES raft wal store)
quorate_library(watch USES replica)
quorate_library(net USES base LINKS PkgConfig::nghttp2 OpenSSL::SSL)
quorate_library(metrics USES base LINKS PkgConfig::prometheus)
quorate_library(peer USES replica net LINKS PkgConfig::prometheus)
quorate_library(client USES api net)
quorate_library(flags USES api net LINKS absl::time)
quorate_library(service USES watch net metrics)
quorate_library(proxy USES service flags)
quorate_program(quorate-proxy proxy)
quorate_library(objects USES api base LINKS PkgConfig::curl PkgConfig::sodium PkgConfig::zstd
                PkgConfig::pugixml absl::time)
quorate_library(backup USES replica)
quorate_library(archive USES backup objects client LINKS PkgConfig::grpc)
quorate_library(recovery USES archive service)
quorate_library(cli USES peer recovery flags LINKS PkgConfig::yaml)
quorate_program(quorate cli)
# With glibc's allocator, a write takes about a third more CPU. Sanitizers bring their own.
if(NOT QUORATE_SANITIZE)
  target_link_libraries(quorate PRIVATE PkgConfig::jemalloc)
  # Shared, RocksDB pays a call for each use of a thread's variables. The order matters: named
  # first, the archive leaves the shared library with nothing to give.
  target_link_libraries(quorate PRIVATE quorate_engine -l:librocksdb.a snappy z bz2 lz4 zstd)
endif()
add_dependencies(quorate quorate-proxy)
