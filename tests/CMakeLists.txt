find_package(GTest REQUIRED)

tenon_test(support tenon_support)

add_library(codegen_harness STATIC harness/executable.cpp)
target_include_directories(codegen_harness PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(codegen_harness PUBLIC tenon_codegen_llvm tenon_codegen_portable
                                             tenon_lower_math tenon_runtime)
tenon_test(codegen codegen_harness tenon_schema)
tenon_test(loops tenon_loops)

tenon_test(lower/math codegen_harness tenon_reference)
tenon_test(import/mlir tenon_import_mlir)
target_compile_definitions(test_import_mlir
                           PRIVATE TENON_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/import/mlir/samples")

file(GLOB program_sources CONFIGURE_DEPENDS programs/*.cpp)
add_library(test_programs STATIC ${program_sources})
target_include_directories(test_programs PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(test_programs PUBLIC tenon_diff tenon_runtime)
tenon_test(graph test_programs)
tenon_test(reference test_programs)
tenon_test(diff test_programs tenon_compiler_tools)
tenon_test(optimize test_programs tenon_driver)
foreach(test test_graph test_optimize)
  target_compile_definitions(${test} PRIVATE TENON_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
tenon_test(plan tenon_driver)
tenon_test(profile tenon_profile tenon_driver)
tenon_test(native test_programs tenon_driver tenon_embed)
tenon_test(export test_programs tenon_export tenon_import)
tenon_test(kernel tenon::compiler tenon::runtime)

set(stored_module "${CMAKE_CURRENT_SOURCE_DIR}/runtime/samples/ledger-v1.tenon")
tenon_test(runtime tenon_runtime tenon_schema)
target_compile_definitions(test_runtime PRIVATE TENON_STORED_MODULE="${stored_module}")

# By file name: linking the target would make CMake add the C++ library.
add_executable(test_embed runtime/api/embed.c)
target_include_directories(test_embed PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(test_embed PRIVATE $<TARGET_FILE:tenon_runtime> Threads::Threads m)
add_dependencies(test_embed tenon_runtime)
add_test(NAME embed COMMAND test_embed "${stored_module}")
add_subdirectory(fuzz)
add_subdirectory(robustness)

tenon_test(import/common test_programs tenon_import_common)
tenon_test(import/stablehlo tenon_import)
target_compile_definitions(test_import_stablehlo
                           PRIVATE TENON_MANUAL="${PROJECT_SOURCE_DIR}/docs/stablehlo.md")

# tests/deploy builds these against an installed Tenon. Here they get the warnings and the linter.
add_library(installed_users OBJECT deploy/compiler_user/main.cpp ../examples/c_api/spell.c)
target_link_libraries(installed_users PRIVATE tenon::runtime)
