# Compiles each folder of each target as one translation unit. Most of a source's time goes to the
# headers and templates that its neighbours need too. Sources with options of their own stay apart.
tenon_compiled_targets(compiled_targets "${PROJECT_SOURCE_DIR}")
foreach(target IN LISTS compiled_targets)
  get_target_property(sources ${target} SOURCES)
  get_target_property(home ${target} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${home}")
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # A unit names its sources by absolute paths, which must not reach the objects that ccache shares.
  target_compile_options(${target} PRIVATE "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
endforeach()
