# The settings with which the Makefile starts a build folder. Later targets turn more parts on.
find_program(CMAKE_C_COMPILER NAMES clang-22 clang REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++ REQUIRED)
find_program(TENON_LLD NAMES ld.lld-22 ld.lld REQUIRED)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS "--ld-path=${TENON_LLD}" CACHE STRING "")
endforeach()
set(TENON_TESTS OFF CACHE BOOL "Build the tests")
