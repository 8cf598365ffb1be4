# The optional libraries of host functions. The runtime loads one when a module first needs it.

function(tenon_plugin name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(tenon_${name} MODULE ${sources})
  target_include_directories(tenon_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(tenon_${name} PRIVATE tenon_fmt ${ARGN})
  set_target_properties(tenon_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  install(TARGETS tenon_${name} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT libraries)
  add_dependencies(tenon_libraries tenon_${name})
endfunction()

include(GNUInstallDirs)
add_custom_target(tenon_libraries)
tenon_plugin(lapack ${CMAKE_DL_LIBS} Threads::Threads)

find_package(MPI COMPONENTS C QUIET)
if(MPI_C_FOUND)
  tenon_plugin(mpi MPI::MPI_C)
  target_compile_definitions(tenon_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
else()
  message(STATUS "There is no MPI, so this build cannot run programs of several ranks")
endif()

# tenon_finds_libraries(TARGET FOLDER) builds them with the target, and has it look for them in the
# build folder, or once it is installed in FOLDER, which is relative to it.
function(tenon_finds_libraries target folder)
  add_dependencies(${target} tenon_libraries)
  set_target_properties(${target} PROPERTIES BUILD_RPATH "${PROJECT_BINARY_DIR}"
                                             INSTALL_RPATH "$ORIGIN/${folder}")
endfunction()

foreach(program IN ITEMS tenon tenon-run)
  if(TARGET ${program})
    tenon_finds_libraries(${program} "../${CMAKE_INSTALL_LIBDIR}")
  endif()
endforeach()
if(TARGET tenon_python)
  tenon_finds_libraries(tenon_python lib)
endif()
