#include "runtime/loader/module_info.h"

#include "runtime/base/byte_count.h"
#include "runtime/weights/matching.h"
#include "runtime/weights/rank_shard.h"

namespace tenon::runtime {
namespace {

using namespace schema;

// Steps share operands, so a formula can be exponentially long. Deeper parts print as "?".
constexpr int kMaxPrintedDepth = 5;

class SizePrinter {
 public:
  SizePrinter(const Function& function, Text& out) : function_(function), out_(out) {}

  void print(uint32_t size, bool is_factor = false, int depth = 0) {
    const SizeStep& step = *function_.sizes()->Get(size);
    if (step.op() == SizeOp::Constant) {
      out_ << step.a();
    } else if (step.op() == SizeOp::Symbol || depth == kMaxPrintedDepth) {
      out_ << (step.op() == SizeOp::Symbol ? symbol_name(step.a()) : "?");
    } else {
      const Notation form = notation(step.op(), is_factor);
      const bool is_product = step.op() == SizeOp::Multiply;
      out_ << form.open;
      print(step.a(), is_product, depth + 1);
      const SizeStep& second = *function_.sizes()->Get(step.b());
      if (step.op() == SizeOp::Add && second.op() == SizeOp::Constant && second.a() < 0) {
        out_ << " - " << -static_cast<uint64_t>(second.a());
      } else {
        out_ << form.middle;
        print(step.b(), is_product, depth + 1);
      }
      out_ << form.close;
    }
  }

 private:
  struct Notation {
    const char *open, *middle, *close;
  };

  static Notation notation(SizeOp op, bool is_factor) {
    switch (op) {
      case SizeOp::Add: return is_factor ? Notation{"(", " + ", ")"} : Notation{"", " + ", ""};
      case SizeOp::Multiply: return {"", "*", ""};
      case SizeOp::FloorDiv: return {"floordiv(", ", ", ")"};
      case SizeOp::Min: return {"min(", ", ", ")"};
      default: return {"max(", ", ", ")"};
    }
  }

  const char* symbol_name(int64_t symbol) const {
    for (const SizeBinding* binding : *function_.bindings()) {
      if (binding->symbol() == symbol) return binding->name()->c_str();
    }
    return "?";
  }

  const Function& function_;
  Text& out_;
};

// Makes a C array with `describe(item, info)` of each item.
template <typename Item, typename Info, typename Describer>
Status describe_each(const flatbuffers::Vector<flatbuffers::Offset<Item>>& items, Heap& heap,
                     const Info*& array, size_t& count, const Describer& describe) {
  std::span<Info> infos;
  TENON_TRY(heap.allocate(items.size(), infos));
  for (size_t i = 0; i < infos.size(); ++i) TENON_TRY(describe(*items[i], infos[i]));
  array = infos.data();
  count = infos.size();
  return {};
}

Status describe_port(const Function& function, const Port& port, Heap& heap,
                     tenon_port_info& info) {
  std::span<int64_t> shape;
  TENON_TRY(heap.allocate(port.shape()->size(), shape));
  Text type("{}[", port.dtype()->c_str());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const uint32_t size = port.shape()->Get(axis);
    const SizeStep& step = *function.sizes()->Get(size);
    shape[axis] = step.op() == SizeOp::Constant ? step.a() : -1;
    SizePrinter(function, type << (axis > 0 ? ", " : "")).print(size);
  }
  info = {.name = port.name()->c_str(),
          .dtype = port.dtype()->c_str(),
          .rank = shape.size(),
          .shape = shape.data(),
          .donated_to = port.donated_to(),
          .format = port.format() != nullptr ? port.format()->c_str() : ""};
  return heap.copy((type << "]").view(), info.type);
}

Status describe_function(const Function& function, Heap& heap, tenon_function_info& info) {
  const auto port = [&](const Port& item, tenon_port_info& into) {
    return describe_port(function, item, heap, into);
  };
  const auto symbol = [](const SizeBinding& binding, const char*& name) {
    name = binding.name()->c_str();
    return Status();
  };
  info.name = function.name()->c_str();
  TENON_TRY(describe_each(*function.inputs(), heap, info.inputs, info.input_count, port));
  TENON_TRY(describe_each(*function.results(), heap, info.results, info.result_count, port));
  return describe_each(*function.bindings(), heap, info.symbols, info.symbol_count, symbol);
}

Status describe_weights(const schema::Module& module, Heap& heap, tenon_module_info& info) {
  for (const Weight* weight : *module.weights()) {
    info.weights_bytes = add_bytes(info.weights_bytes, storage_of(*weight).bytes());
  }
  std::span<tenon_weight_info> supplied;
  TENON_TRY(heap.allocate(
      module.weights()->size() + (module.sources() != nullptr ? module.sources()->size() : 0),
      supplied));
  info.weights = supplied.data();
  return for_each_supplied(module, [&](const Weight& weight) {
    const std::span<const int64_t> shape = whole_type_of(weight).shape;
    supplied[info.weight_count++] = {weight.name()->c_str(), weight.dtype()->c_str(), shape.size(),
                                     shape.data(), ""};
    return Status();
  });
}

}  // namespace

Status describe_module(const ModuleFile& file, const CodeOptions& how, Heap& heap,
                       tenon_module_info& info) {
  const schema::Module& module = file.description();
  info.producer = module.producer()->c_str();
  info.file_data = file.bytes().data();
  info.file_bytes = file.bytes().size();
  info.has_weights = !file.packed_weights().empty();
  info.warning = "";
  info.rank_count = static_cast<int>(module.ranks());
  for (const Global* global : *module.globals()) {
    info.globals_bytes = add_bytes(info.globals_bytes, global->initial()->bytes());
  }
  TENON_TRY(describe_weights(module, heap, info));
  const auto describe = [&](const Variant& variant, tenon_variant_info& into) {
    into = {.name = variant.name()->c_str(),
            .architecture = variant.architecture()->c_str(),
            .kernel_count = variant.kernels()->size(),
            .accesses_proved = variant.accesses_proved(),
            .accesses_checked = variant.accesses_checked()};
    return heap.copy(missing_for(variant, how).view(), into.missing);
  };
  return describe_each(*module.variants(), heap, info.variants, info.variant_count, describe);
}

Status describe_functions(const Variant& variant, Heap& heap, Functions& all,
                          tenon_module_info& info) {
  const auto describe = [&](const Function& function, tenon_function_info& into) {
    return describe_function(function, heap, into);
  };
  TENON_TRY(describe_each(*variant.functions(), heap, all.signatures, all.count, describe));
  TENON_TRY(find_specializations(variant, heap, all));
  std::span<tenon_function_info> visible;
  TENON_TRY(heap.allocate(all.specializations.size(), visible));
  for (size_t i = 0; i < visible.size(); ++i) {
    const Specialization& general = all.specializations[i][0];
    visible[i] = all.signatures[general.last];
    visible[i].input_count = all.signatures[general.first].input_count;
    visible[i].inputs = all.signatures[general.first].inputs;
  }
  info.functions = visible.data();
  info.function_count = visible.size();
  return {};
}

}  // namespace tenon::runtime
