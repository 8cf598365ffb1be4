# A libFuzzer target for each reader of users' input. fuzz.py runs them.
add_custom_target(fuzzers)

# tenon_fuzzer(NAME LIBRARY...) makes NAME.cpp the program fuzz_NAME, which follows the coverage of
# the libraries named.
function(tenon_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
  foreach(library IN LISTS ARGN)
    if(TENON_SANITIZE STREQUAL "all" OR library IN_LIST TENON_SANITIZE)
      target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
    endif()
  endforeach()
endfunction()

tenon_fuzzer(syntax tenon_import_mlir)
tenon_fuzzer(import tenon_import_mlir tenon_import_stablehlo tenon_import_aten
             tenon_import_aten_exported tenon_import)
tenon_fuzzer(graph tenon_graph tenon_support_text)
tenon_fuzzer(loops tenon_loops tenon_support_text)
tenon_fuzzer(safetensors tenon_runtime)
tenon_fuzzer(module tenon_runtime)
target_link_libraries(fuzz_module PRIVATE tenon_schema)
tenon_fuzzer(npy tenon_tools)
tenon_fuzzer(value tenon_tools)
