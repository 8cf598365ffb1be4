# What the compiler and the runtime share: the module format and the kernel ABI.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/module_generated.h")
add_custom_command(
  OUTPUT "${generated}"
  COMMAND "${TENON_FLATC}" --cpp --scoped-enums --gen-object-api -o "${CMAKE_CURRENT_BINARY_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/abi/module.fbs"
  DEPENDS abi/module.fbs)
add_library(tenon_schema INTERFACE "${generated}")
target_include_directories(tenon_schema INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(tenon_schema SYSTEM INTERFACE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tenon_schema INTERFACE tenon_flatbuffers tenon_xxhash)

# Written without exceptions or the compiled half of the C++ library, so that C programs link it.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(tenon_runtime STATIC ${sources})
target_include_directories(tenon_runtime PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_options(tenon_runtime PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics)
target_compile_definitions(tenon_runtime PRIVATE NDEBUG)  # our libraries assert; we never abort
target_link_libraries(tenon_runtime PRIVATE $<BUILD_INTERFACE:tenon_schema>
                      $<BUILD_INTERFACE:tenon_rapidjson> Threads::Threads m ${CMAKE_DL_LIBS})
add_library(tenon::runtime ALIAS tenon_runtime)

# A frame's bytes change type between instructions, and errno would stop sqrt vectorizing.
file(GLOB interpreter portable/*.cpp)
set_source_files_properties(${interpreter} PROPERTIES COMPILE_OPTIONS
                            "-fno-strict-aliasing;-fno-math-errno")

# What runs once for each load is compiled to be small.
file(GLOB cold api/*.cpp call/footprint.cpp call/refusal.cpp host/registry.cpp loader/module_info.cpp
     loader/specializations.cpp loader/validate.cpp weights/*.cpp)
list(FILTER cold EXCLUDE REGEX "(packer|quantizer|packed_checksums)[.]cpp$")
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS -Os)
