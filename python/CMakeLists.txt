# A wheel that Python 3.12 or later builds is for the stable ABI. Any other build is for one version.
find_package(Python 3.11 REQUIRED
             COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp native/torch/*.cpp)
nanobind_add_module(tenon_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(tenon_python PRIVATE tenon_driver tenon_embed tenon_pjrt Python::NumPy)
target_compile_definitions(tenon_python PRIVATE TENON_VERSION="${PROJECT_VERSION}")

# These only pass arguments on. Optimizing them would only slow the build.
set_source_files_properties(native/kernel_language.cpp native/kernel_schedules.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

# Its loops are to become vector code.
set_source_files_properties(native/torch/masks.cpp PROPERTIES COMPILE_OPTIONS -O3)

# jaxlib and torch bring LLVMs of their own into the process, so ours must export nothing.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map")
target_link_options(tenon_python PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections)

# build/python/tenon is the package as a checkout imports it: the extension, and links to the rest.
set(package "${CMAKE_CURRENT_BINARY_DIR}/tenon")
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _native LINK_DEPENDS "${exports}"
                                              LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB files CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(file IN LISTS files ITEMS "${CMAKE_CURRENT_SOURCE_DIR}/tenon/jax_plugin"
                                  "${CMAKE_CURRENT_SOURCE_DIR}/tenon/kernel"
                                  "${CMAKE_CURRENT_SOURCE_DIR}/tenon/session"
                                  "${CMAKE_CURRENT_SOURCE_DIR}/tenon/torch_backend")
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

# PyTorch and JAX find Tenon by its entry points. pyproject.toml declares the same for a wheel.
set(metadata "${CMAKE_CURRENT_BINARY_DIR}/tenon_checkout-${PROJECT_VERSION}.dist-info")
file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: tenon-checkout\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${metadata}/entry_points.txt"
     "[torch_dynamo_backends]\ntenon = tenon.torch_backend:compile_graph\n"
     "[jax_plugins]\ntenon = tenon.jax_entry\n")

if(SKBUILD)
  set(TENON_NOTICES "" CACHE PATH "A folder with the licences of the libraries in the wheel")
  install(TARGETS tenon_python LIBRARY DESTINATION . COMPONENT python)
  install(FILES _tenon_commands.py DESTINATION "${SKBUILD_PLATLIB_DIR}" COMPONENT python)
  if(TENON_NOTICES)
    install(DIRECTORY "${TENON_NOTICES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses"
            COMPONENT python)
  endif()
endif()
