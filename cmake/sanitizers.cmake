# -DQUORATE_SANITIZE=address or thread instruments all our code. It needs clang, and a build folder
# of its own. `make sanitize` and `make fuzz` use it.
set(QUORATE_SANITIZE "" CACHE STRING "address (with UBSan, and coverage for libFuzzer) or thread")

if(QUORATE_SANITIZE STREQUAL "address")
  # The check of dynamic types trips on a cast in cpprestsdk's headers. It also needs a free file
  # descriptor, and one test leaves none.
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link
                 -fno-sanitize=vptr -fno-sanitize-recover=all)
elseif(QUORATE_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(QUORATE_SANITIZE)
  message(FATAL_ERROR "QUORATE_SANITIZE must be address or thread, not ${QUORATE_SANITIZE}")
else()
  return()
endif()

# Optimising instrumented code takes longer than most runs. NDEBUG stays, because Debian's
# libraries were built with it and their headers must agree with them. Warnings are g++'s job.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -gline-tables-only -DNDEBUG -D_GLIBCXX_ASSERTIONS -w")
add_compile_options(${sanitizers})
add_link_options(${sanitizers})
# Boost 1.74 does not know that this clang has coroutines.
add_compile_definitions(BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE)

add_library(quorate_fmt_for_clang STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_for_clang.cc)
link_libraries(quorate_fmt_for_clang)
