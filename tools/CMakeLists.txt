# All that both programs have. Of the reference library, it links only the comparison of tensors.
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp data/*.cpp runner/*.cpp)
add_library(tenon_tools STATIC ${sources})
target_include_directories(tenon_tools PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_tools PUBLIC tenon_runtime tenon_reference
                      PRIVATE tenon_cli11 tenon_json tenon_schema)
# These parse a line or write a page. Optimizing them would only slow the build.
set_source_files_properties(cli/command_line.cpp runner/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(cli/command_line.cpp PROPERTIES
                            COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

function(tenon_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tenon_tools)
  target_link_options(${name} PRIVATE LINKER:$<IF:$<PLATFORM_ID:Darwin>,-dead_strip,--gc-sections>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endfunction()

tenon_program(tenon-run tenon_run.cpp)

if(TENON_COMPILER)
  file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp profile/*.cpp)
  add_library(tenon_compiler_tools STATIC ${sources})
  target_link_libraries(tenon_compiler_tools
                        PUBLIC tenon_tools tenon_driver tenon_embed tenon_diff tenon_export
                               tenon_profile
                        PRIVATE tenon_json)
  set_source_files_properties(profile/trace.cpp profile/page.cpp PROPERTIES COMPILE_OPTIONS -O0)
  tenon_program(tenon tenon.cpp)
  target_link_libraries(tenon PRIVATE tenon_compiler_tools)
endif()
