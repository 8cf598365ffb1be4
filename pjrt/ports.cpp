// What PJRT may ask of an executable's arguments and results: types, shapes, memories, shardings
// and layouts. The last two come by its extensions.

#include "pjrt/executable.h"
#include "pjrt/protos.h"

namespace tenon::pjrt {
namespace {

// Two arrays, with an entry for each port in the second.
template <typename Item>
struct ForEachPort : Act<Handle> {
  size_t count;
  const Item* items;
  const size_t* lengths;
};

struct GetLayouts : Act<Handle> {
  size_t count;
  const std::string* const* layouts;
};

struct GetDefaultLayout : Act<> {
  TypeCode type;
  List<int64_t> shape;
  const std::string* layout;
};

struct SerializeLayout : Act<const std::string> {
  Text bytes;
  Owner owner;
};

using Side = const PortArrays Executable::*;

template <Side kSide, Texts PortArrays::* kTexts>
constexpr auto kGiveTexts = [](ForEachPort<const char*>& a) {
  const Texts& texts = (**a.self).*kSide.*kTexts;
  a.count = texts.starts.size();
  a.items = texts.starts.data();
  a.lengths = texts.lengths.data();
};

template <Side kSide>
constexpr auto kGiveLayouts = [](GetLayouts& a) {
  const PortArrays& ports = (**a.self).*kSide;
  a.count = ports.layouts.size();
  a.layouts = ports.layouts.data();
};

constexpr Side kArguments = &Executable::arguments, kResults = &Executable::results;

void offer_layouts(Table& table) {
  const auto destroy = [](Act<>&) {};
  const auto serialize = [](SerializeLayout& a) { a.bytes = *a.self, a.owner = {}; };
  const auto by_default = [](GetDefaultLayout& a) { a.layout = row_major_layout(a.shape.count); };
  const auto of_buffer = [](Get<const std::string*, Buffer>& a) {
    a.answer = row_major_layout(a.self->shape.size());
  };
  table.extend(Extension::Layouts, destroy, serialize, by_default, of_buffer, by_default,
               kGiveLayouts<kResults>, kGiveLayouts<kArguments>);
}

}  // namespace

PortArrays::PortArrays(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    types.push_back(port.type);
    ranks.push_back(port.shape.size());
    sizes.insert(sizes.end(), port.shape.begin(), port.shape.end());
    layouts.push_back(row_major_layout(port.shape.size()));
    memory_kinds.add(std::string(kMemoryKinds[port.memory_kind]));
    shardings.add(encode_sharding(port.sharding));
  }
}

void offer_ports(Table& table) {
  using enum Slot;
  table.offer(OutputCount,
              [](Get<size_t, Handle>& a) { a.answer = (*a.self)->results.types.size(); });
  table.offer(OutputTypes,
              [](Get<List<TypeCode>, Handle>& a) { a.answer = (*a.self)->results.types; });
  table.offer(OutputShapes, [](ForEachPort<int64_t>& a) {
    const PortArrays& results = (*a.self)->results;
    a.count = results.ranks.size();
    a.items = results.sizes.data();
    a.lengths = results.ranks.data();
  });
  table.offer(OutputMemoryKinds, kGiveTexts<kResults, &PortArrays::memory_kinds>);
  table.offer(ParameterMemoryKinds, kGiveTexts<kArguments, &PortArrays::memory_kinds>);
  table.extend(Extension::Shardings, kGiveTexts<kArguments, &PortArrays::shardings>,
               kGiveTexts<kResults, &PortArrays::shardings>);
  offer_layouts(table);
}

}  // namespace tenon::pjrt
