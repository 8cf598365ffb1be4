// Runs loop IR through a back end, with no driver and no module around it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "codegen/image.h"
#include "loops/builder.h"
#include "runtime/os/mapping.h"
#include "support/target.h"

namespace tenon::testing {

// "portable", "x86-64-v2", "x86-64-v3", "x86-64-v4" or "aarch64".
Target target_named(const std::string& name);
std::vector<std::string> native_targets();
std::vector<std::string> runnable_targets();

constexpr loops::BufferId kFirst{0}, kSecond{1}, kThird{2};
constexpr Symbol kSize = {Symbol::Size, 0};

// A function with these Table buffers, numbered in order.
struct Parameter {
  ElementType element;
  Shape shape;
};
loops::Function make_function(const std::vector<Parameter>& parameters,
                              const std::function<void(loops::Builder&)>& body,
                              loops::Buffer::Storage storage = loops::Buffer::Table);

// The last function is the entry. All are legalized.
loops::Program make_program(std::vector<loops::Function> functions, const Target& target);

class Executable {
 public:
  Executable(std::vector<loops::Function> functions, const Target& target);

  // Returns the message of the check that failed, or "".
  std::string run(const std::vector<void*>& buffers, const std::vector<int64_t>& sizes = {}) const;

 private:
  bool is_portable_;
  codegen::Image image_;
  runtime::Mapping native_;
};

// An array that ends at an unmapped page.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t size);
  uint8_t* data() const { return data_; }

 private:
  std::shared_ptr<char> mapping_;
  uint8_t* data_;
};

}  // namespace tenon::testing
