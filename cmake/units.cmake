# How source files become compile units.
#
# Most of a compiler's and a linter's time goes on library headers, so a unit includes several .cc
# files of one folder (a unity build). The price: a name in an unnamed namespace must be unique in
# its folder. CMake's own unity files hold absolute paths, which keep checkouts from sharing a cache.

# More files make a cold build quicker, and fewer make the rebuild after an edit quicker. Builds
# with a sanitizer are nearly always cold.
if(QUORATE_SANITIZE)
  set(QUORATE_FILES_PER_UNIT 100)
else()
  set(QUORATE_FILES_PER_UNIT 4)
endif()

# Compiles each file alone. It is not part of the usual build. It is there so that
# compile_commands.json lists every file, for editors.
add_custom_target(each-file)

function(write_unit path files)
  list(TRANSFORM files REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN files "" text)
  file(CONFIGURE OUTPUT ${path} CONTENT "${text}")
endfunction()

# add_folder_sources(TARGET FOLDER...): adds every .cc file in each FOLDER but main.cc to TARGET.
function(add_folder_sources target)
  foreach(folder IN LISTS ARGN)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.cc)
    list(FILTER files EXCLUDE REGEX "/main\\.cc$")
    if(NOT files)
      continue()
    endif()
    list(LENGTH files count)
    math(EXPR last "${count} - 1")
    foreach(first RANGE 0 ${last} ${QUORATE_FILES_PER_UNIT})
      list(SUBLIST files ${first} ${QUORATE_FILES_PER_UNIT} batch)
      set(unit ${CMAKE_CURRENT_BINARY_DIR}/${folder}/unit_${first}.cc)
      write_unit(${unit} "${batch}")
      target_sources(${target} PRIVATE ${unit})
    endforeach()

    # tools/tidy checks a folder as one unit.
    set(whole ${CMAKE_CURRENT_BINARY_DIR}/${folder}/whole_folder.cc)
    write_unit(${whole} "${files}")
    add_unbuilt_sources(${target}_whole_folders ${target} ${whole})
    list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
    add_unbuilt_sources(${target}_each_file ${target} ${files})
    add_dependencies(each-file ${target}_each_file)
  endforeach()
endfunction()

# add_unbuilt_sources(NAME LIKE FILE...): gives each FILE a compile command with the flags of the
# target LIKE, in a target NAME that is built only on request.
function(add_unbuilt_sources name like)
  if(NOT TARGET ${name})
    add_library(${name} OBJECT EXCLUDE_FROM_ALL)
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      set_property(TARGET ${name} PROPERTY ${property} $<TARGET_PROPERTY:${like},${property}>)
    endforeach()
    add_dependencies(${name} quorate_api)
  endif()
  target_sources(${name} PRIVATE ${ARGN})
endfunction()
