// The weights that a module's code reads, as the module describes them.
#pragma once

#include <map>

#include "driver/data_section.h"
#include "driver/preparer.h"

namespace tenon {

class WeightTable {
 public:
  using Weights = flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<schema::Weight>>>;
  struct Written {
    Weights weights, sources;
    flatbuffers::Offset<flatbuffers::Vector<uint8_t>> preparer;
  };

  explicit WeightTable(const graph::Module& module) : module_(module) {}

  // Weights are numbered as they are first used, so that a module loads none that it never reads.
  uint32_t number(uint32_t id) { return used_.number(id); }

  Written write(flatbuffers::FlatBufferBuilder& b, DataSection& data) &&;

 private:
  struct Numbering {
    uint32_t number(uint32_t id);
    std::map<uint32_t, uint32_t> numbers;
    std::vector<uint32_t> ids;
  };

  const graph::Module& module_;
  Numbering used_, sources_;
  Preparer preparer_;
};

}  // namespace tenon
