// Writing files and modules, and telling what a file is.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace tenon::python {

inline std::string_view view(const nanobind::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nanobind::bytes to_bytes(const std::string& text) {
  return nanobind::bytes(text.data(), text.size());
}

void define_files(nanobind::module_& module);

}  // namespace tenon::python
