// Makes the nodes of a Module, for both readers, and enforces the limits on them.
//
// Its errors carry no location: the reader that catches them knows the place.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/mlir/syntax.h"

namespace tenon::mlir {

using Types = std::vector<const Type*>;
using Attributes = std::vector<const Attribute*>;

// What Tenon keeps of an MLIR location.
struct Provenance {
  std::string name;
  uint32_t origin = 0;  // an index into SourceFile::origins
};

// Counts one level of a reader's recursion for as long as it lives.
class Nested {
 public:
  explicit Nested(int& depth);
  Nested(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

class Builder {
 public:
  Builder(SourceFile& file, size_t program_bytes);

  [[nodiscard]] Nested nest() { return Nested(depth_); }

  // Accounts for memory that the program's own size does not bound.
  void charge(uint64_t count, uint64_t bytes_each = 1);

  Location locate(size_t offset) const { return {&file_, offset}; }
  uint32_t origin(std::string_view path, uint64_t line, uint64_t column);

  const Type* find_type(std::string_view spelling) const;  // if it was made before
  const Type* named_type(std::string_view name);           // "f32", "index"; null if not a type
  const Type* scalar(ElementType element);
  const Type* complex(const Type* part);
  const Type* quantized(ElementType storage, Quantization quantization);
  const Type* element_of(const Type* tensor);
  const Type* tensor(std::vector<int64_t> shape, const Type* element,
                     const Attribute* encoding = nullptr);
  const Type* tuple(Types members);
  const Type* token();
  const Type* function(Types inputs, Types results);
  const Type* future(const Types& members);
  const Type* other_type(std::string spelling);

  Attribute* add(Attribute attribute);
  const Attribute* unit() { return add({}); }
  const Attribute* boolean(bool value) { return add({.kind = Attribute::Bool, .integer = value}); }
  const Attribute* integer(int64_t value, const Type* type = nullptr);
  const Attribute* real(double value, const Type* type = nullptr);
  const Attribute* number(const Type* type, uint64_t bits);  // a Bool, an Integer or a Float
  const Attribute* text(Attribute::Kind kind, std::string_view text);
  const Attribute* type_ref(const Type* type);
  const Attribute* array(Attributes items);
  const Attribute* integers(std::span<const int64_t> values);
  const Attribute* mesh_axis(std::string_view name, int64_t size);
  const Attribute* mesh(const Attribute* axes, const Attribute* device_ids);
  const Attribute* groups_along_axes(const Attribute* mesh, const Attribute* axes);
  const Attribute* record(std::string_view name, Dictionary fields);

  Operation& operation(std::string_view name, Location location);
  Value& argument(const Type* type, std::string name, Location location);
  Value& result(Operation& operation, const Type* type, std::string name);
  Value& edit(const Value* value) { return module_.values_[value->id]; }

  // Wraps the top-level ops in a module, unless they are one.
  Module finish(std::vector<const Operation*> operations, Location start);

 private:
  const Type* intern(Type type);
  std::string spell(const Types& types);

  SourceFile& file_;
  Module module_;
  std::unordered_map<std::string_view, const Type*> types_;
  std::unordered_map<std::string, uint32_t> origins_;
  uint64_t budget_;
  int depth_ = 0;
};

// Orders the entries by name, and refuses a name that appears twice.
void sort_entries(Dictionary& dictionary);

}  // namespace tenon::mlir
