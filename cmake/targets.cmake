# tenon_library(FOLDER [WITH_SUBFOLDERS] DEPENDENCY...) makes src/FOLDER the library tenon_FOLDER.
function(tenon_library folder)
  cmake_parse_arguments(arg WITH_SUBFOLDERS "" "" ${ARGN})
  string(REPLACE "/" "_" name "tenon_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
  if(arg_WITH_SUBFOLDERS)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(${name} PUBLIC ${arg_UNPARSED_ARGUMENTS})
endfunction()

# tenon_test(FOLDER DEPENDENCY...) makes tests/FOLDER the GoogleTest program test_FOLDER.
function(tenon_test folder)
  string(REPLACE "/" "_" name "test_${folder}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp")
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${name})
endfunction()

# tenon_use_schema(TARGET NAME.fbs) lets the target's sources include NAME_generated.h.
function(tenon_use_schema target schema)
  cmake_path(GET schema STEM name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  add_custom_command(
    OUTPUT "${folder}/${name}_generated.h"
    COMMAND "${TENON_FLATC}" --cpp -o "${folder}" "${CMAKE_CURRENT_SOURCE_DIR}/${schema}"
    DEPENDS "${schema}")
  target_sources(${target} PRIVATE "${folder}/${name}_generated.h")
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
  target_link_libraries(${target} PRIVATE tenon_flatbuffers)
endfunction()

# tenon_compiled_targets(VARIABLE FOLDER) appends the targets with objects, in and below the folder.
function(tenon_compiled_targets variable folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|(STATIC|OBJECT|MODULE)_LIBRARY")
      list(APPEND ${variable} ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tenon_compiled_targets(${variable} "${child}")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()
