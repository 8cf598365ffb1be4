// A program that runs the kernel on files of hexadecimal numbers, and checks its results.

#include <fmt/ranges.h>

#include "codegen/hls/design.h"

namespace tenon::kernel::hls {
namespace {

constexpr std::string_view kSupport = R"(#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

namespace bench {

// An element is its bits, on a line of its own: as many hexadecimal digits as hold them.
template <typename T>
struct Bits {
  static const int width = T::width;
  static bool get(const T& x, int bit) { return const_cast<T&>(x)[bit]; }
  static void set(T& x, int bit, bool value) { x[bit] = value; }
};
template <typename T, int W>
struct MachineBits {
  static const int width = W;
  static bool get(const T& x, int bit) { return ((const unsigned char*)&x)[bit / 8] >> bit % 8 & 1; }
  static void set(T& x, int bit, bool value) { ((unsigned char*)&x)[bit / 8] |= value << bit % 8; }
};
template <> struct Bits<bool> : MachineBits<bool, 1> {};
template <> struct Bits<float> : MachineBits<float, 32> {};
template <> struct Bits<double> : MachineBits<double, 64> {};

const std::string digits = "0123456789abcdef";
int faults = 0;

// Without a file, the elements are 0 and 1 in turn.
template <typename T>
void read(const std::string& name, T* elements, long count) {
  std::ifstream file(name + ".hex");
  if (!file) std::cout << "there is no " << name << ".hex, so " << name << " is made up\n";
  for (long k = 0; k < count; ++k) {
    elements[k] = file.is_open() ? 0 : (int)(k % 2);
    std::string line;
    if (file.is_open() && !(file >> line) && faults++ == 0) std::cout << name << ".hex is short\n";
    for (int bit = 0; bit < Bits<T>::width && bit / 4 < (int)line.size(); ++bit) {
      Bits<T>::set(elements[k], bit, digits.find(line[line.size() - 1 - bit / 4]) >> bit % 4 & 1);
    }
  }
}

// Floats need only be close, since sums are ordered and rounded otherwise here.
template <typename T>
bool is_close(const T&, const std::string&) { return false; }
template <typename Float, typename Word>
bool is_close_float(Float x, const std::string& line) {
  const Word bits = std::stoull(line, nullptr, 16);
  Float wanted;
  std::memcpy(&wanted, &bits, sizeof wanted);
  return (x != x && wanted != wanted) || std::fabs(x - wanted) <= 1e-4 * (1 + std::fabs(wanted));
}
bool is_close(float x, const std::string& line) { return is_close_float<float, unsigned>(x, line); }
bool is_close(double x, const std::string& line) {
  return is_close_float<double, unsigned long long>(x, line);
}

// Writes NAME.out.hex, and compares it with NAME.hex if there is one.
template <typename T>
void check(const std::string& name, const T* elements, long count) {
  std::ofstream out(name + ".out.hex");
  std::ifstream expected(name + ".hex");
  if (!expected) std::cout << "there is no " << name << ".hex, so " << name << " is not checked\n";
  for (long k = 0; k < count; ++k) {
    std::vector<int> nibbles((Bits<T>::width + 3) / 4);
    for (int bit = 0; bit < Bits<T>::width; ++bit) {
      nibbles[bit / 4] |= Bits<T>::get(elements[k], bit) << bit % 4;
    }
    std::string line, wanted;
    for (int nibble : nibbles) line.insert(line.begin(), digits[nibble]);
    out << line << '\n';
    if (!expected.is_open() || (expected >> wanted && (wanted == line || is_close(elements[k], wanted)))) continue;
    if (faults++ < 10) std::cout << name << " element " << k << " is " << line << ", expected " << wanted << '\n';
  }
}

}  // namespace bench
)";

}  // namespace

std::string write_test_bench(const Design& design) {
  std::string before, after;
  std::vector<std::string> arguments;
  std::set<std::string> taken;
  for (const Allocate& port : join(design.inputs, design.outputs)) {
    const bool is_input = arguments.size() < design.inputs.size();
    const std::string& name = arguments.emplace_back(design.name(*port.array));
    const std::string type = cpp_type(port.array->type);
    const int64_t count = element_count(port.extents).offset();
    const bool is_stream = design.is_stream(*port.array);
    const std::string elements =
        is_stream ? design.claim(name + "_elements", taken) : fmt::format("({}*)&{}", type, name);
    const std::string each = design.claim("k", taken);
    before += fmt::format("  static {};\n", declaration(port, design));
    if (is_stream) before += fmt::format("  static {} {}[{}];\n", type, elements, count);
    if (is_input) before += fmt::format("  bench::read(\"{}\", {}, {});\n", name, elements, count);
    if (is_stream) {
      const std::string move = is_input ? fmt::format("{}.write({}[{}])", name, elements, each)
                                        : fmt::format("{}[{}] = {}.read()", elements, each, name);
      (is_input ? before : after) +=
          fmt::format("  for (long {0} = 0; {0} < {1}; ++{0}) {2};\n", each, count, move);
    }
    if (!is_input) after += fmt::format("  bench::check(\"{}\", {}, {});\n", name, elements, count);
    taken.erase(each);
  }
  return fmt::format(
      "// Runs {0} on NAME.hex for each input, in the current folder, and checks its results.\n"
      "#include \"{0}.h\"\n\n{1}\nint main() {{\n{2}  {0}({3});\n{4}"
      "  std::cout << (bench::faults == 0 ? \"passed\" : \"FAILED\") << '\\n';\n  return "
      "bench::faults != 0;\n}}\n",
      design.top, kSupport, before, fmt::join(arguments, ", "), after);
}

}  // namespace tenon::kernel::hls
