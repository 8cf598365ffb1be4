#include "import/aten/spellings.h"

namespace tenon::aten {
namespace {

// Whole names, and names without their overloads.
std::string usual_name(const std::string& name) {
  // clang-format off
  static const std::map<std::string_view, std::string_view> synonyms = {
      {"__and__", "bitwise_and"}, {"__or__", "bitwise_or"}, {"__xor__", "bitwise_xor"},
      {"__lshift__", "bitwise_left_shift"}, {"__rshift__", "bitwise_right_shift"},
      {"bitwise_left_shift.Scalar", "bitwise_left_shift.Tensor_Scalar"},
      {"bitwise_right_shift.Scalar", "bitwise_right_shift.Tensor_Scalar"},
      {"absolute", "abs"}, {"negative", "neg"}, {"fix", "trunc"}, {"clip", "clamp"},
      {"subtract", "sub"}, {"multiply", "mul"}, {"divide", "div"}, {"true_divide", "div"},
      {"greater", "gt"}, {"greater_equal", "ge"}, {"less", "lt"}, {"less_equal", "le"},
      {"not_equal", "ne"}, {"max.other", "maximum"}, {"min.other", "minimum"},
      {"arccos", "acos"}, {"arcsin", "asin"}, {"arctan", "atan"}, {"arctan2", "atan2"},
      {"arccosh", "acosh"}, {"arcsinh", "asinh"}, {"arctanh", "atanh"},
      {"special_expit", "sigmoid"}, {"special_gammaln", "lgamma"}, {"special_psi", "digamma"},
      {"concat", "cat"}, {"concatenate", "cat"}, {"linalg_matmul", "matmul"},
      {"where.Scalar", "where.self"}, {"where.ScalarSelf", "where.self"},
      {"where.ScalarOther", "where.self"},
      // In place, these have other overloads.
      {"pow.Tensor", "pow.Tensor_Tensor"}, {"floor_divide.Tensor", "floor_divide"},
      {"transpose", "transpose.int"}, {"bernoulli.float", "bernoulli.p"},
      {"normal", "normal_functional"},
  };
  // clang-format on
  if (const auto found = synonyms.find(name); found != synonyms.end())
    return std::string(found->second);
  constexpr std::string_view kSpecial = "special_";
  return name.starts_with(kSpecial) ? name.substr(kSpecial.size()) : name;
}

}  // namespace

std::optional<Spelling> find_op(const OpTable& ops, const std::string& op) {
  if (const auto found = ops.find(op); found != ops.end()) return Spelling{found->second, op};
  std::string name = op.substr(0, op.find('.')), overload = op.substr(name.size());
  Spelling::Writes writes = Spelling::Nothing;
  if (name.starts_with("__i")) {
    writes = Spelling::FirstInput;
    name.erase(2, 1);
  } else if (name.ends_with('_') && !name.ends_with("__")) {
    writes = Spelling::FirstInput;
    name.pop_back();
  } else if (overload == ".out" || overload.ends_with("_out")) {
    writes = Spelling::Out;
    overload.resize(overload.size() - 4);
  }
  if (name == "pow" && overload == ".Scalar") overload = ".Tensor_Scalar";
  const bool may_be_of_tensors = writes == Spelling::Out && overload.empty();
  for (const std::string& candidate :
       {name + overload, usual_name(name + overload), usual_name(usual_name(name) + overload),
        may_be_of_tensors ? usual_name(name) + ".Tensor" : op}) {
    if (const auto found = ops.find(candidate); found != ops.end())
      return Spelling{found->second, candidate, writes};
  }
  return std::nullopt;
}

}  // namespace tenon::aten
