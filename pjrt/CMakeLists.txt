# JAX's plugin. It is linked into the Python extension, to share its LLVM and its host functions.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_pjrt STATIC ${sources})
target_include_directories(tenon_pjrt PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_pjrt PRIVATE tenon_driver tenon_embed tenon_profile tenon_protozero)
target_compile_definitions(tenon_pjrt PRIVATE TENON_VERSION="${PROJECT_VERSION}")
