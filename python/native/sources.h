// Programs and the compiler's options, as Python holds them.
#pragma once

#include <nanobind/nanobind.h>

#include <tuple>

#include "tenon/compiler.h"

namespace tenon::python {

// Names come from programs, which need not be UTF-8.
template <typename Value>
using ByName = std::vector<std::pair<nanobind::bytes, Value>>;
using Example = std::pair<ByName<std::vector<int64_t>>, ByName<int64_t>>;  // shapes and sizes

// The name of the file, its contents, the name of its function, and its examples.
using Program = std::tuple<nanobind::bytes, nanobind::bytes, std::string, std::vector<Example>>;

std::vector<ProgramSource> sources_of(const std::vector<Program>& programs);
std::vector<Program> programs_of(const std::vector<ProgramSource>& sources);

bool can_specialize(const std::vector<Program>& programs);

// The class Options, which is CompileOptions and is pickled without its kernels; and
// can_specialize.
void define_options(nanobind::module_& module);

}  // namespace tenon::python
