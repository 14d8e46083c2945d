# Compiler and linker settings that every target shares.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Nothing is a module, and a newer CMake would preprocess each file once more to find that out.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# -g1 is enough for backtraces with files and lines, and barely slows the compiler. A release strips
# it from the programs, and ships it as separate files.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffunction-sections)
# The warning takes an included .cc file for a header. See units.cmake.
add_compile_options(-Wno-subobject-linkage)
# Members of both architectures must compute alike. On arm64 a char would be unsigned, and a
# multiplication and an addition would be rounded once instead of twice.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-fsigned-char -ffp-contract=off)
endif()
# Debug symbols name sources from the project's root, wherever that is.
add_compile_options(-fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(-fuse-ld=mold -Wl,--gc-sections,--as-needed,--build-id)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# The base directory lets two checkouts share one cache.
find_program(CCACHE ccache REQUIRED)
set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
