# Each folder is a library or a test program.

# check_includes(NAME FOLDERS ALLOWED): the library NAME builds only while the files in FOLDERS
# include no header of ours but those in the folders ALLOWED.
function(check_includes name folders allowed)
  list(TRANSFORM folders APPEND "/*.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM folders APPEND "/*.h" OUTPUT_VARIABLE headers)
  file(GLOB files CONFIGURE_DEPENDS ${sources} ${headers})
  set(script ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)
  add_custom_command(
    OUTPUT ${name}.checked
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(quorate_${name} PRIVATE ${name}.checked)
endfunction()

# quorate_library(FOLDER [PARTS subfolder...] [USES name...] [LINKS library...])
#
# Makes the library quorate_NAME, where NAME is the last part of FOLDER, from every .cc file but
# main.cc in FOLDER and its subfolders PARTS. USES names the libraries below it, which must be
# declared already. It may include from those and from what they use, and nothing else: that keeps
# the layers in order.
function(quorate_library folder)
  cmake_parse_arguments(arg "" "" "PARTS;USES;LINKS" ${ARGN})
  cmake_path(GET folder FILENAME name)
  list(TRANSFORM arg_PARTS PREPEND ${folder}/)
  set(folders ${folder} ${arg_PARTS})
  add_library(quorate_${name} STATIC)
  add_folder_sources(quorate_${name} ${folders})
  file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM folders PREPEND ${here}/ OUTPUT_VARIABLE allowed)
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET quorate_${used})
      message(FATAL_ERROR "${folder} may not use ${used}, which is not a layer below it")
    endif()
    target_link_libraries(quorate_${name} PUBLIC quorate_${used})
    get_property(further TARGET quorate_${used} PROPERTY QUORATE_ALLOWED)
    list(APPEND allowed ${further})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(TARGET quorate_${name} PROPERTY QUORATE_ALLOWED ${allowed})
  # The tests' helpers stand above all layers.
  if(NOT here STREQUAL "tests")
    check_includes(${name} "${folders}" "${allowed}")
  endif()
  target_link_libraries(quorate_${name} PUBLIC ${arg_LINKS})
endfunction()

# quorate_program(NAME FOLDER): the program NAME from FOLDER/main.cc and that folder's library.
function(quorate_program name folder)
  cmake_path(GET folder FILENAME library)
  add_executable(${name} ${folder}/main.cc)
  target_link_libraries(${name} PRIVATE quorate_${library})
endfunction()

# quorate_test(FOLDER [PARTS subfolder...] [USES name...] [LINKS library...])
#
# Makes the GoogleTest program build/tests/NAME_test, where NAME is the last part of FOLDER, from
# every .cc file in FOLDER and its subfolders PARTS.
function(quorate_test folder)
  cmake_parse_arguments(arg "" "" "PARTS;USES;LINKS" ${ARGN})
  cmake_path(GET folder FILENAME name)
  list(TRANSFORM arg_PARTS PREPEND ${folder}/)
  list(TRANSFORM arg_USES PREPEND quorate_)
  add_executable(${name}_test)
  add_folder_sources(${name}_test ${folder} ${arg_PARTS})
  # Tests spend their time in the libraries, and compile three times faster unoptimised.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_LINKS} quorate_support
                        GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
