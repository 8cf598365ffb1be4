// A module's function as Python calls it: what is the same for every back end.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arrays.h"

namespace tenon::python {

struct Signature {
  struct Port {
    std::string name;
    std::string type;
    const Dtype* dtype;
    int donated_to;      // a result, or -1
    std::string format;  // what a kernel's integers stand for, or nothing
  };

  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> results;
};

// Names and messages come from programs, which need not be UTF-8.
nb::object to_python(const std::string& text);

// Throws Error unless the sizes are equal.
void copy_exactly(const nb::bytes& from, std::span<std::byte> into);

// "main(x: f32[n, 4]) -> (f32[n])"
std::string to_string(const Signature& signature);

// A function, and where a back end last found it.
struct CallSite {
  Signature signature;
  uint64_t edition = 0;
  size_t number = 0;
};

class Backend;

class Function {
 public:
  Function(std::shared_ptr<Backend> backend, Signature signature);
  Function(const Function&) = delete;

  const Signature& signature() const { return site_.signature; }

  // Returns the one result, or a tuple of them. Keywords may override the defaults of a model.
  nb::object call(const nb::args& positional, const nb::kwargs& keywords);

  // The function that such a call ends up in.
  Function& callee(const nb::args& positional, const nb::kwargs& keywords);

 private:
  // Returns the other keywords in `overrides`.
  std::vector<nb::handle> in_order(const nb::args& arguments, const nb::kwargs& keywords,
                                   std::map<std::string, nb::handle>& overrides) const;
  Function& overriding(std::span<const nb::handle> arguments,
                       const std::map<std::string, nb::handle>& overrides);
  Array read_input(size_t index, nb::handle value) const;
  void donate(std::span<const Array> inputs, std::span<std::optional<Array>> results);

  std::shared_ptr<Backend> backend_;
  CallSite site_;
  nb::dict positions_;       // of the inputs, by name
  nb::object results_type_;  // a kind of tuple, if the results have names
  std::vector<const char*> reasons_warned_of_;
  std::map<std::vector<std::string>, std::unique_ptr<Function>> overriders_;
};

}  // namespace tenon::python
