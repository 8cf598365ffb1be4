#include "lower/raise_tile_products.h"

#include <algorithm>
#include <map>
#include <set>

namespace tenon::lower {
namespace {

// Finds a product for each vector that a loop multiplies.
class ProductMatcher {
 public:
  ProductMatcher(const loops::Function& function, const loops::For& loop)
      : function_(function), loop_(loop) {}

  // None, unless they are all that the body does.
  std::vector<loops::TileProduct> match(const loops::Block& body) && {
    for (const loops::Instruction& instruction : body) {
      const auto* write = instruction.as<loops::Write>();
      if (instruction.result != loops::kNoValue && !instruction.as<loops::CallHost>()) {
        definitions_[instruction.result] = &instruction;
      } else if (write ? !add_update(write->variable, instruction.operands[0])
                       : !instruction.as<loops::Prefetch>()) {
        return {};
      }
    }
    return std::move(products_);
  }

 private:
  // The instruction of the loop's body that defines the value, if it is of this kind.
  template <typename Kind>
  const loops::Instruction* defined_by(loops::Value value) const {
    const auto found = definitions_.find(value);
    return found != definitions_.end() && found->second->as<Kind>() ? found->second : nullptr;
  }

  const loops::Instruction* computed_by(ScalarOp op, loops::Value value) const {
    const loops::Instruction* compute = defined_by<loops::Compute>(value);
    return compute && compute->as<loops::Compute>()->op == op ? compute : nullptr;
  }

  const loops::Access* loaded_from(loops::Value value) const {
    const loops::Instruction* convert = computed_by(ScalarOp::Convert, value);
    const loops::Instruction* load =
        defined_by<loops::Load>(convert ? convert->operands[0] : value);
    return load ? &load->as<loops::Load>()->access : nullptr;
  }

  bool add_update(loops::Variable sums, loops::Value update) {
    const loops::Instruction* compute = computed_by(ScalarOp::MultiplyAdd, update);
    if (!compute) return false;
    const std::vector<loops::Value>& operands = compute->operands;
    const loops::Instruction* read = defined_by<loops::Read>(operands[2]);
    return read && read->as<loops::Read>()->variable == sums && updated_.insert(sums).second &&
           (add_row(sums, operands[0], operands[1]) || add_row(sums, operands[1], operands[0]));
  }

  bool add_row(loops::Variable sums, loops::Value scalar, loops::Value vector) {
    const loops::Instruction* splat = defined_by<loops::Shuffle>(scalar);
    if (!splat || splat->operands.size() != 1 || function_.type(splat->operands[0]).lanes != 1)
      return false;
    const loops::Access *left = loaded_from(splat->operands[0]), *right = loaded_from(vector);
    if (!left || !right) return false;
    auto product = std::ranges::find_if(products_, [&](const loops::TileProduct& known) {
      return known.right[0] == *right && function_.type(known.sums[0]) == function_.type(sums);
    });
    if (product == products_.end()) product = products_.insert(product, {loop_, {}, {}, {*right}});
    product->sums.push_back(sums);
    product->left.push_back(*left);
    return true;
  }

  const loops::Function& function_;
  const loops::For& loop_;
  std::map<loops::Value, const loops::Instruction*> definitions_;
  std::set<loops::Variable> updated_;
  std::vector<loops::TileProduct> products_;
};

void raise_products_in(const loops::Function& function, loops::Block& block) {
  loops::Block raised;
  for (loops::Instruction& instruction : block) {
    for (loops::Block& region : instruction.regions) raise_products_in(function, region);
    std::vector<loops::TileProduct> products;
    if (const auto* loop = instruction.as<loops::For>())
      products = ProductMatcher(function, *loop).match(instruction.regions[0]);
    for (const loops::TileProduct& product : products)
      raised.push_back({product, {}, loops::kNoValue, {loops::Block{}}, instruction.location});
    if (products.empty()) raised.push_back(std::move(instruction));
  }
  block = std::move(raised);
}

}  // namespace

void raise_tile_products(loops::Function& function) { raise_products_in(function, function.body); }

}  // namespace tenon::lower
