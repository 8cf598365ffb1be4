#include "function.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend.h"
#include "overlaps.h"
#include "support/diagnostics.h"

namespace tenon::python {
namespace {

const char* reason_to_copy(const Array& array, bool overlaps) {
  if (!array.is_writable()) return "is read-only";
  if (!array.is_dense()) return "is strided, or not in the machine's byte order";
  return overlaps ? "overlaps another argument" : nullptr;
}

std::string describe_input(const Signature& signature, size_t index) {
  const std::string& name = signature.inputs[index].name;
  return fmt::format("input {}{} of {}", index, name.empty() ? "" : " (" + name + ")",
                     signature.name);
}

}  // namespace

nb::object to_python(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void copy_exactly(const nb::bytes& from, std::span<std::byte> into) {
  if (from.size() != into.size()) fail({}, "found {} bytes, expected {}", from.size(), into.size());
  std::copy_n(static_cast<const std::byte*>(from.data()), from.size(), into.begin());
}

std::string to_string(const Signature& signature) {
  std::vector<std::string> inputs;
  inputs.reserve(signature.inputs.size());
  for (const Signature::Port& port : signature.inputs) {
    inputs.push_back(port.name.empty() ? port.type : port.name + ": " + port.type);
  }
  std::vector<std::string> results;
  results.reserve(signature.results.size());
  for (const Signature::Port& port : signature.results) results.push_back(port.type);
  return fmt::format("{}({}) -> ({})", signature.name, fmt::join(inputs, ", "),
                     fmt::join(results, ", "));
}

Function::Function(std::shared_ptr<Backend> backend, Signature own)
    : backend_(std::move(backend)), site_{std::move(own)} {
  for (size_t i = signature().inputs.size(); i-- > 0;)
    positions_[to_python(signature().inputs[i].name)] = i;
  // JAX calls its results "result[0]" and so on, and takes only a plain tuple for one.
  const auto is_unnamed = [](const Signature::Port& port) {
    return port.name.empty() || port.name.starts_with("result[");
  };
  if (signature().results.size() < 2 || std::ranges::all_of(signature().results, is_unnamed))
    return;
  nb::list names;
  for (const Signature::Port& port : signature().results) names.append(to_python(port.name));
  results_type_ = nb::module_::import_("tenon._results").attr("results_type")(names);
}

std::vector<nb::handle> Function::in_order(const nb::args& arguments, const nb::kwargs& keywords,
                                           std::map<std::string, nb::handle>& overrides) const {
  std::vector<nb::handle> all(std::max(arguments.size(), signature().inputs.size()));
  for (size_t i = 0; i < arguments.size(); ++i) all[i] = arguments[i];
  for (const auto& [key, value] : keywords) {
    if (PyObject* position = PyDict_GetItem(positions_.ptr(), key.ptr())) {
      const size_t i = PyLong_AsSize_t(position);
      if (std::exchange(all[i], value))
        fail({}, "{} is given twice", describe_input(signature(), i));
      continue;
    }
    const std::string name = nb::str(key).c_str();
    if (!backend_->may_override(signature().name, name))
      fail({}, "{} has no input named {}: {}", signature().name, name, to_string(signature()));
    overrides[name] = value;
  }
  const size_t count = signature().inputs.size();
  if (const size_t given = arguments.size() + keywords.size() - overrides.size(); given != count) {
    fail({}, "{} was given {} input{}, expected {}: {}", signature().name, given,
         given == 1 ? "" : "s", count, to_string(signature()));
  }
  return all;
}

Function& Function::overriding(std::span<const nb::handle> arguments,
                               const std::map<std::string, nb::handle>& overrides) {
  std::vector<std::string> names;
  for (const auto& [name, value] : overrides) names.push_back(name);
  if (const auto known = overriders_.find(names); known != overriders_.end()) return *known->second;
  ExampleCall example;
  const auto add = [&](const std::string& name, const Array& array) {
    example.shapes[name].assign(array.shape().begin(), array.shape().end());
  };
  for (size_t i = 0; i < arguments.size(); ++i)
    add(signature().inputs[i].name, read_input(i, arguments[i]));
  for (const auto& [name, value] : overrides) {
    try {
      add(name, Array::from(value));
    } catch (const Error& error) {
      fail({}, "input {} of {}: {}", name, signature().name, error.message());
    }
  }
  auto function =
      std::make_unique<Function>(backend_, backend_->find_override(signature(), example));
  return *overriders_.try_emplace(std::move(names), std::move(function)).first->second;
}

Function& Function::callee(const nb::args& positional, const nb::kwargs& keywords) {
  std::map<std::string, nb::handle> overrides;
  const std::vector<nb::handle> arguments = in_order(positional, keywords, overrides);
  return overrides.empty() ? *this : overriding(arguments, overrides);
}

nb::object Function::call(const nb::args& positional, const nb::kwargs& keywords) {
  std::map<std::string, nb::handle> overrides;
  const std::vector<nb::handle> arguments = in_order(positional, keywords, overrides);
  if (!overrides.empty()) return overriding(arguments, overrides).call(positional, keywords);
  std::vector<Array> inputs;
  inputs.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) inputs.push_back(read_input(i, arguments[i]));

  std::vector<std::optional<Array>> results(signature().results.size());
  donate(inputs, results);
  for (Array& input : inputs) {
    if (!input.is_dense()) input = input.dense_copy();
  }
  backend_->call(site_, inputs, results);

  if (results.size() == 1) return results[0]->object();
  nb::list list;
  for (const std::optional<Array>& result : results) list.append(result->object());
  return results_type_ ? results_type_(list) : nb::tuple(list);
}

Array Function::read_input(size_t index, nb::handle value) const {
  const Signature::Port& input = signature().inputs[index];
  try {
    return Array::from(value, input.dtype);
  } catch (const Error& error) {
    fail({}, "{}: {}", describe_input(signature(), index), error.message());
  }
}

void Function::donate(std::span<const Array> inputs, std::span<std::optional<Array>> results) {
  std::vector<bool> overlaps;
  bool has_warned = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Signature::Port& input = signature().inputs[i];
    if (input.donated_to < 0) continue;
    if (overlaps.empty()) overlaps = find_overlaps(inputs, &Array::extent);
    const char* reason = reason_to_copy(inputs[i], overlaps[i]);
    if (reason == nullptr) {
      results[input.donated_to] = inputs[i];
    } else if (!has_warned && std::ranges::count(reasons_warned_of_, reason) == 0) {
      has_warned = true;
      reasons_warned_of_.push_back(reason);
      std::string message = fmt::format("{} is donated, but {}, so it is copied and not updated",
                                        describe_input(signature(), i), reason);
      if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 1) < 0) throw nb::python_error();
    }
  }
}

}  // namespace tenon::python
