// The numbers that onnx.proto gives to the fields that Tenon reads, and a walk over a message.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "support/diagnostics.h"

namespace tenon::onnx::wire {

// clang-format off
struct Model { enum : uint8_t { IrVersion = 1, Producer, Domain = 4, Version, Description, Graph,
                                Opset, Metadata = 14, Function = 25 }; };
struct Opset { enum : uint8_t { Domain = 1, Version = 2 }; };
struct Graph { enum : uint8_t { Node = 1, Name, Initializer = 5, Description = 10, Input, Output,
                                Sparse = 15 }; };
struct Node { enum : uint8_t { Input = 1, Output, Name, Op, Attribute, Domain = 7, Overload }; };
struct Attribute { enum : uint8_t { Name = 1, Real, Integer, Text, Tensor, Graph, Reals, Integers,
                                    Texts, Type = 14, Kind = 20, Reference, Sparse }; };
struct Sparse { enum : uint8_t { Values = 1, Indices, Dims }; };
struct Tensor { enum : uint8_t { Dims = 1, Type, Floats = 4, Int32s, Texts, Int64s, Name, Raw, Doubles,
                                 Uint64s, External = 13, Location }; };
struct Entry { enum : uint8_t { Key = 1, Value }; };
struct Function { enum : uint8_t { Name = 1, Input = 4, Output, Node = 7, Opset = 9, Domain, Default,
                                   Overload = 13 }; };
struct Declaration { enum : uint8_t { Name = 1, Type }; };
struct Type { enum : uint8_t { Tensor = 1, Sequence = 4, Map, Sparse = 8, Optional }; };
struct TensorType { enum : uint8_t { Element = 1, Shape }; };
struct ListType { enum : uint8_t { Member = 1 }; };  // of a sequence or an optional
struct MapType { enum : uint8_t { Key = 1, Value }; };
struct Shape { enum : uint8_t { Dimension = 1 }; };
struct Dimension { enum : uint8_t { Size = 1, Name, Denotation }; };
// clang-format on

// Of graphs within graphs, and of functions that call functions. It bounds every recursive walk.
inline constexpr int kMaxNesting = 64;

// One occurrence of a field.
struct Field {
  uint32_t number;
  protozero::pbf_wire_type type;
  std::string_view whole;  // with its tag
  uint64_t varint = 0;
  std::string_view payload;  // if it is not a varint

  int64_t integer() const {
    if (type != protozero::pbf_wire_type::varint) throw protozero::exception();
    return static_cast<int64_t>(varint);
  }
  std::string_view bytes() const {
    if (type == protozero::pbf_wire_type::varint) throw protozero::exception();
    return payload;
  }
  // A repeated field may be packed or not.
  void append_integers(std::vector<int64_t>& all) const {
    if (type == protozero::pbf_wire_type::varint) return all.push_back(integer());
    for (const char* at = payload.begin(); at != payload.end();)
      all.push_back(static_cast<int64_t>(protozero::decode_varint(&at, payload.end())));
  }
};

// Touches none of a field's payload, which may be a weight in a mapped file.
void for_each_field(std::string_view message, const auto& visit) {
  using enum protozero::pbf_wire_type;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    Field field = {reader.tag(), reader.wire_type()};
    const char* value = reader.data().data();
    if (field.type == varint) {
      field.varint = reader.get_uint64();
    } else if (field.type == length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.payload = {view.data(), view.size()};
    } else {
      reader.skip();
      field.payload = {value, reader.data().data()};
    }
    field.whole = {start, reader.data().data()};
    visit(field);
  }
}

// Runs `read`, and reports a fault of the encoding as the file's.
auto reading(const SourceFile& file, const auto& read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail({&file},
         "the ONNX model is cut short or damaged: a field runs past the end of its message");
  } catch (const protozero::exception&) {
    fail({&file}, "the ONNX model is damaged: a field is not encoded as onnx.proto says");
  } catch (const Error& error) {
    if (error.has_location()) throw;
    throw Error(error.message(), {&file});
  }
}

}  // namespace tenon::onnx::wire
