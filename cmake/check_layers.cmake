# cmake -DFILES=file;... -DBELOW=folder;... -P check_layers.cmake
#
# Fails if one of FILES includes a header of ours from a folder that BELOW does not name.
cmake_minimum_required(VERSION 3.25)

foreach(file IN LISTS FILES)
  file(STRINGS ${file} includes REGEX "^#include \"")
  foreach(include IN LISTS includes)
    if(NOT include MATCHES "\"(member|operator)/([^/]+)/" OR NOT CMAKE_MATCH_2 IN_LIST BELOW)
      message(SEND_ERROR "${file} may use only ${BELOW}, but has ${include}")
    endif()
  endforeach()
endforeach()
