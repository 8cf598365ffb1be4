// Expressions as C++. Sums and products of ap_int and ap_fixed are exact, as ours are, so they are
// written as they stand; any other operation gets operands of its result's type.
#pragma once

#include "codegen/hls/design.h"
#include "kernel/demand.h"

namespace tenon::kernel::hls {

// A function's body as it is written.
struct Code {
  explicit Code(const Design& design) : design(design), spelling(design.nest.spelling) {}

  const Design& design;
  std::string text;
  int depth = 0;
  Spelling spelling;
  Facts facts;
  std::set<std::string> names;  // the local ones in scope
  std::map<uint64_t, Allocate> memories;
  int widest_bits = 0;

  void line(const std::string& words);
  // `head {`, the body, and `}`; unless `tail` says otherwise. The body's names end with it.
  void block(const std::string& head, const std::function<void()>& body,
             const std::string& tail = "}");
  void loop(Symbol symbol, const std::string& name, const Dim& begin, const Dim& end,
            const std::string& label, const std::function<void()>& body);
  std::string claim(const std::string& wish) { return design.claim(wish, names); }
  std::string type(const Type& type);

  // These use 64 bits if an int might overflow.
  std::string index(const Dim& dim) const;
  std::string condition(const Dim& nonnegative) const;

 private:
  Spelling spelling_for(const Dim& dim) const;
};

// One statement's operands. Whatever must be a statement of its own is written to the code first.
class ExpressionWriter {
 public:
  ExpressionWriter(Code& code, const Exprs& operands);

  const Exprs& roots() const { return roots_; }
  std::string value(const Expr& x) { return write(x).text; }
  // Of its own type, and held in a variable.
  std::string held(const Expr& x);
  std::string place(const Expr& x);
  void bind(const Node& let);

 private:
  struct Text {
    std::string text;
    bool is_typed = true;  // its C++ type is the node's, and it needs no parentheses
  };

  Text write(const Expr& x);
  Text compose(const Node& node);
  Text compose_exact(const Node& node);
  Text compose_float(const Node& node);
  Text convert(const Node& node);
  Text choose(const Node& select);
  Text fold(const Node& fold, int number);
  std::string element(const Node& load) const;

  std::string enclosed(const Expr& x);
  std::string as(const Type& type, const Expr& x);
  std::string operand(const Expr& x, const Expr& other);
  std::string variable(const Type& type, const std::string& wish, const std::string& initial,
                       bool is_constant = true);
  void scoped(const std::string& head, const std::function<void()>& body,
              const std::string& tail = "}");

  Code& code_;
  Exprs roots_;
  Demands demands_;
  std::unordered_map<const Node*, int> uses_;
  std::map<const Node*, std::vector<Text>> known_;
  std::map<uint64_t, std::string> stream_values_;
};

std::string literal(const Type& type, uint64_t stored);

}  // namespace tenon::kernel::hls
