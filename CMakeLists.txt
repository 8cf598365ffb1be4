cmake_minimum_required(VERSION 3.25)
project(tenon VERSION 0.1.0 LANGUAGES C CXX)

# The runtime library is always built, and each further part needs the one before it.
include(CMakeDependentOption)
cmake_dependent_option(TENON_PROGRAMS "Build the programs" ON "NOT IOS" OFF)
cmake_dependent_option(TENON_COMPILER "Build the compiler, which needs LLVM and isl" ON
                       "TENON_PROGRAMS;NOT CMAKE_CROSSCOMPILING" OFF)
cmake_dependent_option(TENON_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} TENON_COMPILER OFF)
cmake_dependent_option(TENON_PYTHON "Build the Python package" OFF TENON_COMPILER OFF)
option(TENON_UNITY "Compile each folder as one translation unit" ON)
option(TENON_WERROR "Treat warnings as errors" OFF)
set(TENON_SANITIZE "" CACHE STRING "What to build with ASan and UBSan: all, or a list of libraries")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# With relative paths, checkouts and pip's folders share their cached objects.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(TENON_CCACHE ccache)
  if(TENON_CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${TENON_CCACHE}")
  endif()
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                    -ffp-contract=off $<$<BOOL:${TENON_WERROR}>:-Werror>)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(runtime)

if(TENON_PROGRAMS)
  add_subdirectory(src)
  add_subdirectory(tools)
endif()

if(TENON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(TENON_PYTHON)
  add_subdirectory(pjrt)
  add_subdirectory(python)
  add_subdirectory(bench)
endif()

if(TENON_PROGRAMS AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(libraries)
endif()

if(TENON_UNITY)
  include(cmake/unity.cmake)
endif()

if(TENON_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

include(cmake/install.cmake)
