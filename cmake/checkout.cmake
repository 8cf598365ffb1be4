# The settings with which the Makefile starts a build folder. Later targets turn more parts on.
find_program(TENON_CLANG NAMES clang-22 clang REQUIRED)
find_program(TENON_CLANGXX NAMES clang++-22 clang++ REQUIRED)
# A folder may hold a compiler's bare name, which find_program would take for a relative path.
set(CMAKE_C_COMPILER "${TENON_CLANG}" CACHE FILEPATH "" FORCE)
set(CMAKE_CXX_COMPILER "${TENON_CLANGXX}" CACHE FILEPATH "" FORCE)
find_program(TENON_LLD NAMES ld.lld-22 ld.lld REQUIRED)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS "--ld-path=${TENON_LLD}" CACHE STRING "")
endforeach()
set(TENON_TESTS OFF CACHE BOOL "Build the tests")
