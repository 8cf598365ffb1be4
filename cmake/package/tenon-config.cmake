# find_package(tenon) defines tenon::runtime, and tenon::compiler if that is installed.
# The components are runtime and compiler.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/runtime.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/compiler.cmake" OPTIONAL)

# The runtime is written in C++, but needs neither its linker nor its library.
get_target_property(_tenon_configurations tenon::runtime IMPORTED_CONFIGURATIONS)
foreach(_tenon_configuration IN LISTS _tenon_configurations)
  set_property(TARGET tenon::runtime
               PROPERTY IMPORTED_LINK_INTERFACE_LANGUAGES_${_tenon_configuration})
endforeach()

foreach(_tenon_component IN LISTS tenon_FIND_COMPONENTS)
  if(TARGET tenon::${_tenon_component})
    set(tenon_${_tenon_component}_FOUND TRUE)
  elseif(tenon_FIND_REQUIRED_${_tenon_component})
    set(tenon_FOUND FALSE)
    set(tenon_NOT_FOUND_MESSAGE "this installation of Tenon has no ${_tenon_component}")
  endif()
endforeach()
