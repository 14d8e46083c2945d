# cmake -DFILES=file;... -DALLOWED=folder;... -P check_layers.cmake
#
# Fails if one of FILES includes a header of ours from a folder that ALLOWED does not name.
cmake_minimum_required(VERSION 3.25)

foreach(file IN LISTS FILES)
  file(STRINGS ${file} includes REGEX "^#include \"")
  foreach(include IN LISTS includes)
    if(NOT include MATCHES "\"(.+)/[^/]+\"" OR NOT CMAKE_MATCH_1 IN_LIST ALLOWED)
      message(SEND_ERROR "${file} may use only ${ALLOWED}, but has ${include}")
    endif()
  endforeach()
endforeach()
