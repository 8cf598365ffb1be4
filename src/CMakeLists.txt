# Without the compiler, only what tenon-run needs to read, print and compare tensors.
if(NOT TENON_COMPILER)
  add_library(tenon_reference STATIC
              reference/compare.cpp reference/ports.cpp reference/positions.cpp
              reference/representable.cpp
              support/diagnostics.cpp support/dim.cpp support/element_type.cpp
              support/line_index.cpp support/polling.cpp support/scalar.cpp support/shape.cpp
              support/tensor.cpp)
  target_include_directories(tenon_reference PUBLIC .)
  target_link_libraries(tenon_reference PUBLIC tenon_fmt)
  return()
endif()

# One library for each folder. A library depends only on those above it.

tenon_library(support tenon_fmt Threads::Threads)
target_include_directories(tenon_support PRIVATE "${PROJECT_SOURCE_DIR}")

tenon_library(support/text tenon_support)

tenon_library(graph tenon_support_text)
target_include_directories(tenon_graph PRIVATE "${PROJECT_SOURCE_DIR}")

find_library(ISL_LIBRARY isl REQUIRED)
tenon_library(loops tenon_support_text ${ISL_LIBRARY})

tenon_library(reference tenon_graph)

# tenon-run needs a few of their functions, and the linker drops the rest.
foreach(library support graph reference)
  target_compile_options(tenon_${library} PRIVATE -ffunction-sections -fdata-sections)
endforeach()

tenon_library(import/common tenon_graph)
tenon_library(import/mlir tenon_support)
target_link_libraries(tenon_import_mlir PRIVATE tenon_rapidjson)
tenon_use_schema(tenon_import_mlir import/mlir/jax_export.fbs)
tenon_library(import/stablehlo WITH_SUBFOLDERS tenon_import_mlir tenon_import_common)
target_include_directories(tenon_import_stablehlo PRIVATE "${PROJECT_SOURCE_DIR}")
tenon_headers(protozero protozero/pbf_reader.hpp)
tenon_library(import/onnx tenon_import_common tenon_reference)
target_link_libraries(tenon_import_onnx PRIVATE tenon_protozero)
target_include_directories(tenon_import_onnx PUBLIC "${PROJECT_SOURCE_DIR}/include" PRIVATE "${PROJECT_SOURCE_DIR}")
tenon_library(import/onnx/ops tenon_import_onnx)
find_package(ZLIB REQUIRED)
tenon_library(import/aten tenon_import_common)
target_link_libraries(tenon_import_aten PRIVATE tenon_json ZLIB::ZLIB)
target_compile_definitions(tenon_import_aten PRIVATE ZLIB_CONST)
target_include_directories(tenon_import_aten PRIVATE "${PROJECT_SOURCE_DIR}")
tenon_library(import/aten/ops tenon_import_aten)
tenon_library(import/aten/exported tenon_import_aten_ops)
tenon_library(import tenon_import_stablehlo tenon_import_onnx_ops tenon_import_aten_exported)
target_include_directories(tenon_import PRIVATE "${PROJECT_SOURCE_DIR}")

# What the command line and the Python package share.
tenon_library(embed tenon_driver tenon_import_onnx tenon_import_aten_exported tenon_runtime tenon_schema)
target_link_libraries(tenon_embed PRIVATE tenon_xxhash)

tenon_library(plan tenon_graph)

tenon_library(optimize WITH_SUBFOLDERS tenon_plan tenon_reference)
target_link_libraries(tenon_optimize PRIVATE tenon_xxhash)
target_include_directories(tenon_optimize PRIVATE "${PROJECT_SOURCE_DIR}")
# With Clang, the std::stable_sort of libstdc++ 12 warns of its own insides.
target_compile_options(tenon_optimize PRIVATE -Wno-deprecated-declarations)

tenon_library(lower/math tenon_loops)
tenon_library(lower tenon_optimize tenon_lower_math)
file(GLOB families CONFIGURE_DEPENDS lower/linear_algebra/*.cpp lower/sort/*.cpp)
target_sources(tenon_lower PRIVATE ${families})
target_include_directories(tenon_lower PRIVATE "${PROJECT_SOURCE_DIR}")

tenon_library(codegen tenon_loops)
target_include_directories(tenon_codegen PRIVATE "${PROJECT_SOURCE_DIR}")

tenon_library(codegen/portable tenon_codegen)
target_include_directories(tenon_codegen_portable PRIVATE "${PROJECT_SOURCE_DIR}")

include("${PROJECT_SOURCE_DIR}/cmake/llvm.cmake")
tenon_library(codegen/llvm tenon_codegen)
target_include_directories(tenon_codegen_llvm PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_codegen_llvm PRIVATE tenon_llvm)

tenon_library(kernel tenon_graph tenon_loops)
target_include_directories(tenon_kernel PUBLIC "${PROJECT_SOURCE_DIR}/include" PRIVATE "${PROJECT_SOURCE_DIR}")

tenon_library(kernel/schedule tenon_kernel tenon_plan)
tenon_library(kernel/emit tenon_kernel_schedule)
tenon_library(codegen/hls tenon_kernel_emit)

tenon_library(export tenon_reference)

tenon_library(diff tenon_reference)

tenon_library(profile tenon_lower tenon_kernel_emit)

tenon_library(driver tenon_import tenon_lower tenon_lower_math tenon_codegen_llvm
              tenon_codegen_portable tenon_codegen_hls tenon_runtime tenon_schema)
target_link_options(tenon_driver INTERFACE LINKER:--build-id) # the compile cache keys on it
target_compile_definitions(tenon_driver PRIVATE TENON_VERSION="${PROJECT_VERSION}")

# The driver as other projects link it. Being shared, it keeps its LLVM to itself.
add_library(tenon_compiler SHARED)
foreach(part driver kernel kernel_schedule codegen_hls) # those with public functions
  target_sources(tenon_compiler PRIVATE $<TARGET_OBJECTS:tenon_${part}>)
endforeach()
add_library(tenon::compiler ALIAS tenon_compiler)
target_include_directories(tenon_compiler
                           INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(tenon_compiler INTERFACE cxx_std_17)
target_link_libraries(tenon_compiler PRIVATE tenon_driver)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map")
target_link_options(tenon_compiler PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tenon_compiler PROPERTIES LINK_DEPENDS "${exports}"
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
