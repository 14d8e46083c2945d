# tools/in-debian sets QUORATE_ARCHITECTURE to the Debian architecture to build for. If that is not
# this machine's, the programs are cross-compiled, and ctest runs them under qemu.
set(processor_amd64 x86_64)
set(processor_arm64 aarch64)
set(processor ${processor_$ENV{QUORATE_ARCHITECTURE}})
cmake_host_system_information(RESULT own_processor QUERY OS_PLATFORM)

if(processor AND NOT processor STREQUAL own_processor)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${processor})
  set(CMAKE_CXX_COMPILER ${processor}-linux-gnu-g++)
  set(PKG_CONFIG_EXECUTABLE ${processor}-linux-gnu-pkg-config)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/emulate qemu-${processor})
endif()
