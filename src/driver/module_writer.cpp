#include "driver/module_writer.h"

#include <xxhash.h>

#include <cstddef>

#include "driver/data_section.h"
#include "driver/global_uses.h"
#include "driver/size_program.h"
#include "driver/weight_table.h"
#include "graph/stages.h"
#include "runtime/abi/module_format.h"
#include "support/line_index.h"

namespace tenon {
namespace {

using flatbuffers::Offset;
using optimize::PlannedBuffer;

// Nobody asks where a smaller tensor in the arena comes from.
constexpr int64_t kLeastNamedBytes = 65536;

schema::BufferKind buffer_kind(PlannedBuffer::Kind kind) {
  switch (kind) {
    case PlannedBuffer::Input: return schema::BufferKind::Input;
    case PlannedBuffer::Result: return schema::BufferKind::Result;
    case PlannedBuffer::Weight: return schema::BufferKind::Weight;
    case PlannedBuffer::Global: return schema::BufferKind::Global;
    default: return schema::BufferKind::Arena;
  }
}

class Writer {
 public:
  Writer(const graph::Module& module, const std::vector<CompiledVariant>& variants)
      : module_(module), weights_(module) {
    const auto code =
        table_of(variants, [&](const CompiledVariant& variant) { return write(variant); });
    const auto [weights, sources, preparer] = std::move(weights_).write(b_, data_);
    const auto globals = table_of(module.globals, [&](const graph::Global& global) {
      const schema::DataRange initial = data_.add(*global.initial, global.type);
      return schema::CreateGlobal(b_, text(global.name), &initial);
    });
    b_.Finish(schema::CreateModule(b_, text("tenon " TENON_VERSION), module.size_count, weights,
                                   globals, code, sources, preparer, module.ranks));
  }

  std::string file() const {
    const std::string& data = data_.bytes();
    const uint64_t end = sizeof(format::Header) + b_.GetSize();
    const uint64_t alignment = data.empty() ? 1 : format::kDataAlignment;
    format::Header header = {.magic = format::kMagic,
                             .version = format::kVersion,
                             .description_bytes = b_.GetSize(),
                             .description_hash = XXH3_64bits(b_.GetBufferPointer(), b_.GetSize()),
                             .data_offset = (end + alignment - 1) / alignment * alignment,
                             .data_bytes = data.size(),
                             .data_hash = XXH3_64bits(data.data(), data.size())};
    header.header_hash = XXH3_64bits(&header, offsetof(format::Header, header_hash));

    std::string file(reinterpret_cast<const char*>(&header), sizeof(header));
    file.append(reinterpret_cast<const char*>(b_.GetBufferPointer()), b_.GetSize());
    file.resize(header.data_offset);
    return file += data;
  }

 private:
  Offset<flatbuffers::String> text(const std::string& string) {
    return b_.CreateSharedString(string);
  }

  template <typename Item, typename Write, typename Written = std::invoke_result_t<Write, Item>>
  Offset<flatbuffers::Vector<Written>> table_of(const std::vector<Item>& items,
                                                const Write& write_item) {
    std::vector<Written> offsets;
    offsets.reserve(items.size());
    for (const Item& item : items) offsets.push_back(write_item(item));
    return b_.CreateVector(offsets);
  }

  Offset<flatbuffers::Vector<uint32_t>> numbers(const std::vector<int>& list) {
    return list.empty() ? 0 : b_.CreateVector(std::vector<uint32_t>(list.begin(), list.end()));
  }

  Offset<schema::Function> write(const graph::Entry& entry, const lower::CallFrame& frame,
                                 bool is_specialization) {
    SizeProgram sizes;
    const auto write_port = [&](const graph::Port& port, bool is_unread = false) {
      const auto name = text(port.name);
      const auto dtype = text(to_string(port.element));
      const auto format = port.format.empty() ? 0 : text(port.format);
      return schema::CreatePort(b_, name, dtype, b_.CreateVector(sizes.add(port.shape)),
                                port.donated_to.value_or(-1), format, is_unread);
    };
    // Checks come first: a size that overflows should not hide the reason why it does.
    const auto checks = table_of(entry.checks, [&](const graph::EntryCheck& check) {
      const uint32_t nonnegative = sizes.add(check.nonnegative);
      const auto message = text(check.message);
      return schema::CreateCheck(b_, nonnegative, message,
                                 b_.CreateVector(sizes.add(check.details)), check.is_assumption);
    });
    const std::vector<bool> is_read = inputs_read(module_, entry);
    const auto inputs = table_of(entry.inputs, [&](const graph::Port& port) {
      return write_port(port, entry.is_stage && !is_read[&port - entry.inputs.data()]);
    });
    const auto results = table_of(entry.results, write_port);
    const auto bindings = table_of(entry.sizes, [&](const graph::SizeBinding& size) {
      return schema::CreateSizeBinding(b_, size.symbol.index, text(size.name), size.input,
                                       size.axis.value_or(-1));
    });
    std::vector<schema::Buffer> table;
    for (const auto& [kind, index, type, location] : frame.table) {
      table.emplace_back(kind == PlannedBuffer::Weight ? weights_.number(index) : index,
                         sizes.add(type.stored_bytes()), buffer_kind(kind));
    }
    const auto places = table_of(frame.table, [&](const PlannedBuffer& buffer) {
      const bool matters =
          buffer.kind == PlannedBuffer::Arena &&
          buffer.type.stored_bytes().constant().value_or(kLeastNamedBytes) >= kLeastNamedBytes;
      return text(matters ? lines_.name(buffer.location) : "");
    });
    const uint32_t scratch_bytes = sizes.add(frame.scratch_bytes);
    const auto buffers = b_.CreateVectorOfStructs(table);
    const auto steps = b_.CreateVectorOfStructs(sizes.steps());
    const auto uses = entry.globals.empty() ? 0 : b_.CreateVector(global_uses(module_, entry));
    const auto reads = numbers(entry.reads), writes = numbers(entry.writes);
    const auto next = numbers(entry.next);
    return schema::CreateFunction(b_, text(entry.name), inputs, results, steps, bindings, checks,
                                  buffers, scratch_bytes, places, entry.is_stage, uses,
                                  may_loop(module_, entry), reads, writes, next, is_specialization,
                                  entry.assumes_shapes);
  }

  Offset<schema::HostCall> write(const codegen::HostCall& call) {
    const auto name = text(call.name);
    const Location& place = call.location;
    const bool is_traced = place.origin != 0 && !place.file->is_text;
    const auto location =
        text(is_traced ? std::string(without_private_folders(place.file->origins[place.origin]))
                       : lines_.name(place));
    const auto arguments = table_of(call.arguments, [&](const codegen::HostCall::Argument& each) {
      return schema::CreateHostArgument(b_, schema::ValueKind(each.kind), text(each.text),
                                        each.rank);
    });
    return schema::CreateHostCall(b_, name, location, arguments, schema::ValueKind(call.result));
  }

  Offset<schema::Variant> write(const CompiledVariant& variant) {
    const auto& [target, lowered, accesses, image, is_linked] = variant;
    const bool is_portable = target.architecture == Target::Portable;
    const auto name = text(target.name);
    const auto architecture = text(is_portable                          ? "portable"
                                   : target.architecture == Target::X86 ? "x86_64"
                                                                        : "aarch64");
    const auto features = b_.CreateVectorOfStrings(target.features);
    b_.ForceVectorAlignment(image.code.size(), 1, alignof(uint64_t));
    const auto code =
        b_.CreateVector(reinterpret_cast<const uint8_t*>(image.code.data()), image.code.size());
    const auto addresses = b_.CreateVector(image.entry_addresses);
    const auto imports = b_.CreateVectorOfStrings(image.imports);
    const auto failures = b_.CreateVectorOfStrings(image.failures);
    const auto kernels = table_of(lowered.program.functions, [&](const loops::Function& kernel) {
      const auto kernel_name = text(kernel.name);
      return schema::CreateKernel(b_, kernel_name, text(lines_.name(kernel.location)));
    });
    const auto host_calls =
        image.host_calls.empty()
            ? 0
            : table_of(image.host_calls, [&](const auto& call) { return write(call); });
    auto frame = lowered.frames.begin();
    std::vector<Offset<schema::Function>> written;
    for (const std::vector<graph::Specialization>& function : graph::specializations(module_)) {
      for (size_t i = 0; i < function.size(); ++i) {
        for (const graph::Entry& entry : function[i])
          written.push_back(write(entry, *frame++, i > 0));
      }
    }
    const auto functions = b_.CreateVector(written);
    const auto format = is_portable ? schema::CodeFormat::Bytecode
                        : is_linked ? schema::CodeFormat::Linked
                                    : schema::CodeFormat::Elf;
    const auto sanitizer =
        target.sanitize_address ? schema::Sanitizer::Address : schema::Sanitizer::None;
    return schema::CreateVariant(b_, name, architecture, features, format, code, addresses, imports,
                                 failures, kernels, accesses.proved, accesses.checked, functions,
                                 sanitizer, host_calls);
  }

  const graph::Module& module_;
  flatbuffers::FlatBufferBuilder b_;
  DataSection data_;
  LineIndex lines_;
  WeightTable weights_;
};

}  // namespace

std::string write_module(const graph::Module& module,
                         const std::vector<CompiledVariant>& variants) {
  return Writer(module, variants).file();
}

}  // namespace tenon
