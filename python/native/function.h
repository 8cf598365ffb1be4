// A module's function as Python calls it: what is the same for every back end.
#pragma once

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

class Function {
 public:
  explicit Function(Signature signature);
  virtual ~Function() = default;

  const Signature& signature() const { return signature_; }

  // Returns the one result, or a tuple of them.
  nb::object call(const nb::args& positional, const nb::kwargs& keywords);

 private:
  // Fills in `results`, without the GIL where it can. The inputs are dense, and not yet checked.
  // A result that is already there is the input that is donated to it, to be updated in place.
  virtual void run(std::span<const Array> inputs, std::span<std::optional<Array>> results) = 0;

  std::vector<nb::handle> in_order(const nb::args& arguments, const nb::kwargs& keywords) const;
  Array read_input(size_t index, nb::handle value) const;
  void donate(std::span<const Array> inputs, std::span<std::optional<Array>> results);

  Signature signature_;
  nb::object results_type_;  // a kind of tuple, if the results have names
  std::vector<const char*> reasons_warned_of_;
};

}  // namespace tenon::python
