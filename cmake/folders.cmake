# folder_as_one_source(FOLDER RESULT)
#
# Sets RESULT to a source file that includes every .cc file in FOLDER but main.cc, or to nothing if
# there is none. Most of a compiler's and a linter's time goes on library headers, and this way they
# read those once for each folder. The price: a name in an unnamed namespace must be unique in its
# folder. CMake's own unity files hold absolute paths, which keep checkouts from sharing a cache.
function(folder_as_one_source folder result)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  set(${result} "" PARENT_SCOPE)
  if(sources)
    list(TRANSFORM sources REPLACE "(.+)" "#include \"\\1\"\n")
    list(JOIN sources "" text)
    set(file ${CMAKE_CURRENT_BINARY_DIR}/${folder}.cc)
    file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
    set(${result} ${file} PARENT_SCOPE)
  endif()
endfunction()

# check_includes(FOLDER BELOW): the library of FOLDER builds only while its files include nothing of
# ours but from the folders BELOW.
function(check_includes folder below)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
  set(script ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)
  add_custom_command(
    OUTPUT ${folder}.checked
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DBELOW=${below}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}.checked
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(quorate_${folder} PRIVATE ${folder}.checked)
endfunction()

# quorate_library(FOLDER [USES folder...] [LINKS library...])
#
# Makes the library quorate_FOLDER from every .cc file in FOLDER but main.cc. USES names the
# folders below it, which must be declared already. It may include from those and from what they
# use, and nothing else: that keeps the layers in order.
function(quorate_library folder)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  folder_as_one_source(${folder} sources)
  if(sources)
    add_library(quorate_${folder} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(quorate_${folder} INTERFACE)
    set(scope INTERFACE)
  endif()
  set(below ${folder})
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET quorate_${used})
      message(FATAL_ERROR "${folder} may not use ${used}, which is not a layer below it")
    endif()
    target_link_libraries(quorate_${folder} ${scope} quorate_${used})
    get_property(further TARGET quorate_${used} PROPERTY QUORATE_BELOW)
    list(APPEND below ${used} ${further})
  endforeach()
  list(REMOVE_DUPLICATES below)
  set_property(TARGET quorate_${folder} PROPERTY QUORATE_BELOW ${below})
  # The tests' helpers stand above all layers.
  if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL "${PROJECT_SOURCE_DIR}/tests")
    check_includes(${folder} "${below}")
  endif()
  target_link_libraries(quorate_${folder} ${scope} ${arg_LINKS})
endfunction()

# quorate_program(NAME FOLDER): the program NAME from FOLDER/main.cc and that folder's library.
function(quorate_program name folder)
  file(GLOB main CONFIGURE_DEPENDS ${folder}/main.cc)
  if(main)
    add_executable(${name} ${main})
    target_link_libraries(${name} PRIVATE quorate_${folder})
  endif()
endfunction()

# quorate_test(FOLDER [USES folder...] [LINKS library...])
#
# Makes the GoogleTest program build/tests/NAME_test from every .cc file in FOLDER, where NAME is
# the last part of FOLDER.
function(quorate_test folder)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  folder_as_one_source(${folder} sources)
  if(NOT sources)
    return()
  endif()
  cmake_path(GET folder FILENAME name)
  list(TRANSFORM arg_USES PREPEND quorate_)
  add_executable(${name}_test ${sources})
  # Tests spend their time in the libraries, and compile three times faster unoptimised.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_LINKS} quorate_support
                        GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
