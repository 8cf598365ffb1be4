#include "loops/aliasing.h"

#include <map>

namespace tenon::loops {
namespace {

// A TableMemory's number, or else one of a function's own buffers. The checks of its launches
// cover its Arguments.
using Place = std::pair<bool /* is in the table */, uint64_t>;

// The places that some code touches, and whether it writes each.
using Footprint = std::map<Place, bool>;

class AliasVerifier {
 public:
  AliasVerifier(const Program& program, std::span<const TableMemory> table)
      : program_(program), table_(table) {}

  const Footprint& footprint(FunctionId id) {
    if (const auto known = footprints_.find(id); known != footprints_.end()) return known->second;
    Footprint all;
    visit(program_.function(id), program_.function(id).body, all);
    return footprints_[id] = std::move(all);
  }

 private:
  static void require(bool holds, const Function& function, std::string_view fault) {
    if (!holds) TENON_BUG("in the loops of @{}, {}", function.name, fault);
  }

  Place place_of(const Function& function, BufferId id, bool is_written) const {
    const Buffer& buffer = function.buffer(id);
    if (buffer.storage != Buffer::Table) return {false, static_cast<uint64_t>(id)};
    require(buffer.index < table_.size(), function, "a buffer is missing from the table");
    const TableMemory& memory = table_[buffer.index];
    require(!is_written || !memory.is_read_only, function, "read-only memory is written");
    return {true, memory.number};
  }

  // Returns false if the place is there already, and either use writes it.
  static bool add(Footprint& footprint, Place place, bool is_written) {
    const auto [known, is_new] = footprint.try_emplace(place, false);
    const bool is_safe = is_new || !(is_written || known->second);
    known->second |= is_written;
    return is_safe;
  }

  Footprint footprint(const Function& caller, const Launch& launch) {
    Footprint touched;
    for (const auto& [callees, is_written] : footprint(launch.callee)) {
      const auto [is_in_table, number] = callees;
      if (!is_in_table && number >= launch.buffers.size()) continue;  // its stack or scratch
      const Place place =
          is_in_table ? callees : place_of(caller, launch.buffers[number], is_written);
      require(add(touched, place, is_written), caller,
              "a launch writes memory that it also has as another buffer");
    }
    return touched;
  }

  void visit(const Function& function, const Block& block, Footprint& all) {
    const auto touch = [&](BufferId id, bool is_written) {
      add(all, place_of(function, id, is_written), is_written);
    };
    Footprint siblings;
    bool follows_launch = false;
    for (const Instruction& instruction : block) {
      const auto* launch = instruction.as<Launch>();
      if (launch != nullptr) {
        require(follows_launch || !launch->is_sibling, function, "a sibling follows no launch");
        if (!launch->is_sibling) siblings.clear();
        for (const auto& [place, is_written] : footprint(function, *launch)) {
          require(add(siblings, place, is_written), function,
                  "a launch writes memory that its sibling touches");
          add(all, place, is_written);
        }
      } else if (const auto* load = instruction.as<Load>()) {
        touch(load->access.buffer, false);
      } else if (const auto* product = instruction.as<TileProduct>()) {
        for (const Access& factor : join(product->left, product->right))
          touch(factor.buffer, false);
      } else if (const auto* store = instruction.as<Store>()) {
        touch(store->access.buffer, true);
      } else if (const auto* call = instruction.as<CallHost>()) {
        for (const CallHost::Argument& argument : call->arguments) {
          if (argument.kind >= CallHost::Argument::Tensor)
            touch(argument.buffer, argument.kind == CallHost::Argument::ResultTensor);
        }
      }
      follows_launch = launch != nullptr;
      for (const Block& region : instruction.regions) visit(function, region, all);
    }
  }

  const Program& program_;
  std::span<const TableMemory> table_;
  std::map<FunctionId, Footprint> footprints_;
};

}  // namespace

void verify_aliasing(const Program& program, std::span<const std::vector<TableMemory>> tables) {
  for (size_t i = 0; i < program.entries.size(); ++i)
    AliasVerifier(program, tables[i]).footprint(program.entries[i]);
}

}  // namespace tenon::loops
