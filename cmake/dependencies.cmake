# What the runtime and the programs need besides a C++ compiler: flatc, and libraries that are only
# headers. A cross build takes all of them from the machine that builds.

find_package(Threads REQUIRED)
find_program(TENON_FLATC flatc PATHS ENV PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# tenon_headers(NAME HEADER) makes the library tenon_NAME of the headers that HEADER is among.
function(tenon_headers name header)
  string(TOUPPER "TENON_${name}_INCLUDE" variable)
  # FlatBuffers' headers must be those of flatc, and the others tend to be installed with them.
  cmake_path(GET TENON_FLATC PARENT_PATH programs)
  find_path(${variable} "${header}" HINTS "${programs}/../include" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(folder "${${variable}}")

  # Beside the library may lie this machine's libc, which the target's compiler must not see.
  if(CMAKE_CROSSCOMPILING)
    string(REGEX MATCH "^[^/]+" entry "${header}")
    set(folder "${PROJECT_BINARY_DIR}/host_headers")
    file(MAKE_DIRECTORY "${folder}")
    file(CREATE_LINK "${${variable}}/${entry}" "${folder}/${entry}" SYMBOLIC)
  endif()

  add_library(tenon_${name} INTERFACE)
  target_include_directories(tenon_${name} SYSTEM INTERFACE "${folder}")
endfunction()

tenon_headers(flatbuffers flatbuffers/flatbuffers.h)
tenon_headers(rapidjson rapidjson/reader.h)
tenon_headers(xxhash xxhash.h)
target_compile_definitions(tenon_xxhash INTERFACE XXH_INLINE_ALL)

if(TENON_PROGRAMS)
  tenon_headers(cli11 CLI/App.hpp)
  tenon_headers(json nlohmann/json.hpp)
  tenon_headers(fmt fmt/format.h)
  target_compile_definitions(tenon_fmt INTERFACE FMT_HEADER_ONLY=1)
endif()
