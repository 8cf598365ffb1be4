# The probes of the machine's limits, and the C peer. Only ever run where they were built.
add_library(tenon_bench MODULE EXCLUDE_FROM_ALL native/callee.cpp native/probes.cpp
            native/scan.cpp native/sobel.cpp)
target_include_directories(tenon_bench PRIVATE "${PROJECT_SOURCE_DIR}/include")
set_source_files_properties(native/sobel.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(tenon_bench PRIVATE Threads::Threads)
set_target_properties(tenon_bench PROPERTIES CXX_VISIBILITY_PRESET default)
set_source_files_properties(native/probes.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(tenon_bench PRIVATE -march=native -mprefer-vector-width=512)
elseif(NOT CMAKE_CROSSCOMPILING)
  target_compile_options(tenon_bench PRIVATE -mcpu=native)
endif()
