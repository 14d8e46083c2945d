cmake_minimum_required(VERSION 3.25)
file(STRINGS VERSION version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
include(cmake/architecture.cmake)
project(quorate VERSION ${version} LANGUAGES CXX)

include(cmake/toolchain.cmake)
include(cmake/sanitizers.cmake)
include(cmake/packages.cmake)
include(cmake/units.cmake)
include(cmake/folders.cmake)

# The layers, lowest first. A folder may use only folders that are declared before it.
add_subdirectory(member)
add_subdirectory(operator)

enable_testing()
add_subdirectory(tests)
