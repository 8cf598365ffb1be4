// A module's description in the C API's terms.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/loader/code.h"
#include "runtime/loader/module_file.h"
#include "runtime/loader/specializations.h"

namespace tenon::runtime {

// Fills in what does not depend on the variant. It points into the file and the heap.
Status describe_module(const ModuleFile& file, const CodeOptions& how, Heap& heap,
                       tenon_module_info& info);

// Fills in the signatures, from the variant that will be used.
Status describe_functions(const schema::Variant& variant, Heap& heap, Functions& all,
                          tenon_module_info& info);

}  // namespace tenon::runtime
