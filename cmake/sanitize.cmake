# Applies ASan and UBSan to the targets that TENON_SANITIZE names. The others are compiled as in an
# ordinary build, so ccache supplies them, and every program links with the sanitizers' runtime.

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
tenon_compiled_targets(compiled_targets "${PROJECT_SOURCE_DIR}")
foreach(target IN LISTS compiled_targets)
  target_link_options(${target} PRIVATE ${sanitizers})
endforeach()
# With the C++ library's assertions on, even a C program needs that library.
if(TARGET test_embed)
  target_link_libraries(test_embed PRIVATE stdc++)
endif()

set(sanitized_targets ${TENON_SANITIZE})
if(TENON_SANITIZE STREQUAL "all")
  set(sanitized_targets ${compiled_targets})
endif()
foreach(target IN LISTS sanitized_targets)
  # Optimizing instrumented code pays only where it runs for long: in the runtime, and in the
  # libraries under the whole suite.
  get_target_property(type ${target} TYPE)
  set(level -O0)
  if(target STREQUAL "tenon_runtime" OR (TENON_SANITIZE STREQUAL "all" AND type MATCHES "LIBRARY"))
    set(level -O1)
  endif()
  target_compile_options(${target} PRIVATE ${sanitizers} -gline-tables-only -fno-omit-frame-pointer
                         ${level})
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
endforeach()

# LLVM's headers tell ASan which parts of an arena are in use, and its archives, which allocate
# from the same arenas, do not.
target_compile_options(tenon_codegen_llvm PRIVATE -fno-sanitize=address)
