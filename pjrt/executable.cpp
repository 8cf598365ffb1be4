// Compiling and calling, and what PJRT may ask of a program.

#include "pjrt/abi.h"
#include "pjrt/program.h"

namespace tenon::pjrt {
namespace {

// A program, with its results in the arrays that PJRT wants.
struct Described : Program {
  explicit Described(std::string_view stablehlo) : Program(stablehlo) {
    for (const auto& [type, shape] : results()) {
      types.push_back(type);
      ranks.push_back(shape.size());
      sizes.insert(sizes.end(), shape.begin(), shape.end());
      memories.push_back(kMemoryKind.data());
      memory_lengths.push_back(kMemoryKind.size());
    }
  }

  std::vector<TypeCode> types;
  std::vector<size_t> ranks, memory_lengths;
  std::vector<int64_t> sizes;
  std::vector<const char*> memories;
};

// PJRT_Executable and PJRT_LoadedExecutable.
using Handle = std::shared_ptr<Described>;

struct CompileProgram : Act<> {
  struct Source : Header {
    Text code, format;
  };
  const Source* source;
  Text options;
  Handle* executable;
};

struct Call : Act<Handle> {
  struct Options : Header {
    std::array<void*, 4> sends_and_receives;
    int launch;
    List<int64_t> not_donated;
  };
  const Options* options;
  Buffer* const* const* arguments;  // by device
  size_t device_count, argument_count;
  Buffer** const* results;
  Event** done;
};

// Two arrays, with an entry for each result in the second.
template <typename Item>
struct ForEachResult : Act<Handle> {
  size_t count;
  const Item* items;
  const size_t* lengths;
};

struct GetStatistics : Act<Handle> {
  Program::Footprint device, host;
};

struct CreateContext : Header {
  void* context;
};

void call(Call& a) {
  if (a.device_count != 1)
    throw Failure(Code::InvalidArgument, "Tenon's JAX plugin has one device");
  const bool keeps_some = a.options != nullptr && a.options->struct_size >= sizeof(Call::Options);
  const List<int64_t> kept = keeps_some ? a.options->not_donated : List<int64_t>();
  (*a.self)->call({a.arguments[0], a.argument_count}, {kept.items, kept.count}, a.results[0]);
  if (a.done != nullptr) a.done[0] = new Event;
}

}  // namespace

void offer_executables(Table& table) {
  using enum Slot;
  table.offer(Compile, [](CompileProgram& a) {
    if (view(a.source->format) != "mlir")
      throw Failure(Code::Unimplemented, "Tenon reads only StableHLO");
    a.executable = new Handle(std::make_shared<Described>(view(a.source->code)));
  });
  table.offer(Execute, [](Call& a) { call(a); });
  table.offer(LoadedExecutable, [](Get<Handle*, Handle>& a) { a.answer = new Handle(*a.self); });
  for (const Slot slot : {ExecutableDestroy, LoadedDestroy})
    table.offer(slot, [](Act<Handle>& a) { delete a.self; });
  for (const Slot slot : {ReplicaCount, PartitionCount})
    table.offer(slot, [](Get<size_t>& a) { a.answer = 1; });
  table.offer(ExecutableName, [](Get<Text, Handle>& a) { a.answer = (*a.self)->name(); });
  table.offer(CodeSize, [](Get<size_t, Handle>& a) { a.answer = (*a.self)->info().file_bytes; });
  table.offer(OutputCount, [](Get<size_t, Handle>& a) { a.answer = (*a.self)->types.size(); });
  table.offer(OutputTypes, [](Get<List<TypeCode>, Handle>& a) { a.answer = (*a.self)->types; });
  table.offer(OutputShapes, [](ForEachResult<int64_t>& a) {
    const Described& program = **a.self;
    a.count = program.ranks.size();
    a.items = program.sizes.data();
    a.lengths = program.ranks.data();
  });
  table.offer(OutputMemoryKinds, [](ForEachResult<const char*>& a) {
    const Described& program = **a.self;
    a.count = program.memories.size();
    a.items = program.memories.data();
    a.lengths = program.memory_lengths.data();
  });
  table.offer(MemoryStatistics, [](GetStatistics& a) {
    std::fill(reinterpret_cast<char*>(&a.device), reinterpret_cast<char*>(&a) + a.struct_size, 0);
    a.device = (*a.self)->footprint();
  });
  table.offer(ExecuteContextCreate, [](CreateContext& a) { a.context = the_device(); });
  table.offer(ExecuteContextDestroy, [](Act<>&) {});
}

}  // namespace tenon::pjrt
