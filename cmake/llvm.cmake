# Defines tenon_llvm: LLVM and LLD for x86-64 and AArch64, linked statically and hidden, since
# jaxlib and torch load other LLVMs into the same process.
find_program(TENON_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)

function(tenon_llvm_config variable)
  execute_process(COMMAND "${TENON_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

function(tenon_define_llvm)
  tenon_llvm_config(version --version)
  if(NOT version MATCHES "^22\\.")
    message(FATAL_ERROR "Tenon needs LLVM 22, but ${TENON_LLVM_CONFIG} is version ${version}")
  endif()
  tenon_llvm_config(include_folder --includedir)
  tenon_llvm_config(library_folder --libdir)
  tenon_llvm_config(built_targets --targets-built)
  tenon_llvm_config(archives --link-static --libnames x86codegen aarch64codegen passes lto dtlto
                    option)
  list(FILTER archives EXCLUDE REGEX "Polly")
  list(PREPEND archives liblldELF.a liblldCommon.a)
  list(JOIN archives ":" hidden_archives)
  list(TRANSFORM archives PREPEND "${library_folder}/")

  # LLD names every target, every assembler and the whole optimizer, though it needs them only to
  # link bitcode. Empty definitions keep them out of the binary.
  tenon_llvm_config(program_folder --bindir)
  execute_process(COMMAND "${program_folder}/llvm-nm" --defined-only --format=just-symbols
                          "${library_folder}/libLLVMLTO.a"
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  set(back_end 7backend 11thinBackend 27finalizeOptimizationRemarks 6Config12addSaveTemps)
  list(JOIN back_end "|" back_end)
  string(REGEX MATCHALL "_ZN4llvm3lto(${back_end})E[A-Za-z0-9_]*" absent "${symbols}")
  foreach(target IN LISTS built_targets)
    list(APPEND absent LLVMInitialize${target}AsmParser)
    if(NOT target MATCHES "^(X86|AArch64)$")
      foreach(part TargetInfo Target TargetMC AsmPrinter)
        list(APPEND absent LLVMInitialize${target}${part})
      endforeach()
    endif()
  endforeach()
  list(TRANSFORM absent REPLACE "(.+)" "__attribute__((visibility(\"hidden\"))) void \\1(void) {}")
  list(JOIN absent "\n" definitions)
  file(CONFIGURE OUTPUT llvm_absent_parts.c CONTENT "${definitions}\n")
  add_library(tenon_llvm_absent_parts STATIC "${CMAKE_CURRENT_BINARY_DIR}/llvm_absent_parts.c")

  find_package(ZLIB REQUIRED)
  find_library(TENON_ZSTD zstd REQUIRED)
  add_library(tenon_llvm INTERFACE)
  target_include_directories(tenon_llvm SYSTEM INTERFACE "${include_folder}")
  # GNU ld reads archives once, in order: these must follow LLD and precede what they stand in for.
  list(INSERT archives 1 tenon_llvm_absent_parts)
  target_link_libraries(tenon_llvm INTERFACE ${archives} ZLIB::ZLIB "${TENON_ZSTD}"
                        ${CMAKE_DL_LIBS})
  target_link_options(tenon_llvm INTERFACE "LINKER:--exclude-libs=${hidden_archives}"
                      "LINKER:--gc-sections")
endfunction()

tenon_define_llvm()
