# The runtime under damaged files, long use, exhausted resources, fork and many threads.

add_library(robustness_model OBJECT model.cpp)
target_include_directories(robustness_model PUBLIC "${PROJECT_SOURCE_DIR}"
                                                   "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(robustness_model PRIVATE TENON_PROGRAM="$<TARGET_FILE:tenon>"
                           TENON_MODEL_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/model.mlir")
target_link_libraries(robustness_model PUBLIC GTest::gmock GTest::gtest_main)

add_executable(test_robustness damage_test.cpp exhaustion_test.cpp fork_test.cpp leak_test.cpp
                               process.cpp requests.cpp)
target_link_libraries(test_robustness PRIVATE robustness_model tenon_runtime ${CMAKE_DL_LIBS})
add_dependencies(test_robustness tenon)

# ASan makes forks slow, so the quick sanitized build gets a sample: mostly the paths that fail.
if(TENON_SANITIZE AND NOT TENON_SANITIZE STREQUAL "all")
  set(sample "--gtest_filter=Damage*/embedded:*Repeated/portable:*Freed*/system:*CarryOn*")
endif()
add_test(NAME robustness COMMAND test_robustness ${sample})
set_tests_properties(robustness PROPERTIES COST 1)  # the longest starts first

file(STRINGS requests.cpp wrapped REGEX "^WRAP\\(")
list(TRANSFORM wrapped REPLACE "^[^,]*, ([a-z_]+).*" "LINKER:--wrap=\\1")
target_link_options(test_robustness PRIVATE ${wrapped})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS requests.cpp)

# No program can have both ThreadSanitizer and ASan.
if(TENON_SANITIZE)
  return()
endif()

# A second runtime, like the first but for the sanitizer. Optimizing would only slow the build.
add_library(tenon_runtime_tsan STATIC)
foreach(property SOURCES INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_LIBRARIES)
  get_target_property(value tenon_runtime ${property})
  set_property(TARGET tenon_runtime_tsan PROPERTY ${property} ${value})
endforeach()
target_compile_options(tenon_runtime_tsan PRIVATE -fsanitize=thread -g1 -O0)
# Or else clang-tidy would check each source twice.
set_target_properties(tenon_runtime_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(test_races race_test.cpp)
target_compile_options(test_races PRIVATE -fsanitize=thread -g1 -O0)
target_link_options(test_races PRIVATE -fsanitize=thread)
target_link_libraries(test_races PRIVATE robustness_model tenon_runtime_tsan)
add_dependencies(test_races tenon)

# The sanitizer needs fixed ranges of addresses, which a kernel with 32 bits of randomization hands
# out to others. Some containers forbid turning that off.
execute_process(COMMAND setarch -R true RESULT_VARIABLE forbidden OUTPUT_QUIET ERROR_QUIET)
if(NOT forbidden)
  set(without_randomization setarch -R)
endif()
add_test(NAME races COMMAND ${without_randomization} $<TARGET_FILE:test_races>)
set_tests_properties(races PROPERTIES TIMEOUT 600)  # for a deadlock
