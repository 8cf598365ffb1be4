// A module's description in the C API's terms.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/loader/code.h"
#include "runtime/loader/module_file.h"

namespace tenon::runtime {

// Fills in what does not depend on the variant. It points into the file and the heap.
Status describe_module(const ModuleFile& file, const CodeOptions& how, Heap& heap,
                       tenon_module_info& info);

// The variant's functions that one call runs, by number. Most calls run just one.
struct Stages {
  size_t first, last;
};

struct Functions {
  const tenon_function_info* signatures;  // of all the variant's functions
  size_t count;
  std::span<Stages> stages;  // for each that callers see
};

// Fills in the signatures, from the variant that will be used.
Status describe_functions(const schema::Variant& variant, Heap& heap, Functions& all,
                          tenon_module_info& info);

}  // namespace tenon::runtime
