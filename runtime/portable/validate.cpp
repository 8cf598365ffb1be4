#include <cstdlib>

#include "runtime/portable/bytecode.h"
#include "runtime/portable/interpreter.h"

namespace tenon::runtime::portable {
namespace {

using namespace bytecode;

class Validator {
 public:
  // What starts at a word.
  enum Mark : uint8_t { Nothing, Function, Instruction };

  // `marks` has a Nothing for each word.
  Validator(std::span<const Word> words, Mark* marks, const Limits& limits)
      : words_(words), marks_(marks), limits_(limits) {}

  const char* check_functions() {
    for (size_t at = kWordsOf<ImageHeader>; at < words_.size(); at = end_) {
      if (words_.size() - at < kWordsOf<FunctionHeader>) return "a function is cut short";
      function_ = &header(at);
      begin_ = at + kWordsOf<FunctionHeader>;
      end_ = begin_ + function_->instruction_words;
      if (end_ > words_.size()) return "a function is cut short";
      if (!frame_fits()) return "a frame is out of range";
      if (!mark_instructions()) return "an instruction is unknown or cut short";
      for (size_t next = begin_; next < end_; next += 1 + opcode(next).operand_count()) {
        if (!operands_fit(next)) return "an operand is out of range";
      }
      marks_[at] = Function;  // only now, so that it cannot launch itself
    }
    return nullptr;
  }

  bool is_entry(uint64_t address) const {
    const uint64_t at = address / sizeof(Word);
    return address % sizeof(Word) == 0 && is_function(at) && header(at).arguments == 0;
  }

 private:
  const FunctionHeader& header(size_t at) const {
    return *reinterpret_cast<const FunctionHeader*>(&words_[at]);
  }
  Opcode opcode(size_t at) const { return Opcode::decode(words_[at]); }
  bool is_function(size_t at) const { return at < words_.size() && marks_[at] == Function; }

  static size_t frame_end(const FunctionHeader& function) {
    return size_t{function.frame_offset} + function.frame_bytes;
  }

  bool frame_fits() const {
    const Word frames_bytes = reinterpret_cast<const ImageHeader*>(words_.data())->frames_bytes;
    return function_->frame_offset % kFrameAlignment == 0 && frames_bytes % kFrameAlignment == 0 &&
           function_->frame_bytes >= kFirstFreeRegister && frame_end(*function_) <= frames_bytes &&
           function_->scratch_offset == frames_bytes;
  }

  bool mark_instructions() {
    size_t at = begin_;
    Op last = Op::Jump;
    for (; at < end_; at += 1 + opcode(at).operand_count()) {
      const auto [op, type, lanes, source] = opcode(at);
      if (static_cast<size_t>(op) >= kOpCount || !contains(info(op).types, type)) return false;
      if (lanes == 0 || !contains(sources_of(type), source)) return false;
      marks_[at] = Instruction;
      last = op;
    }
    return at == end_ && last == Op::Return;
  }

  bool operands_fit(size_t at) const {
    for (size_t k = 0; k < opcode(at).operand_count(); ++k) {
      if (!operand_fits(at, opcode(at).letter(k), words_[at + 1 + k])) return false;
    }
    return true;
  }

  bool operand_fits(size_t at, char letter, Word word) const {
    const auto [op, type, lanes, source] = opcode(at);
    const size_t target = at + static_cast<int32_t>(word);
    const auto holds = [&](Type element, size_t count) {
      return word % size_of(element) == 0 &&
             word + count * size_of(element) <= function_->frame_bytes;
    };
    switch (letter) {
      case 'v': return holds(type, lanes);
      case 'c': return holds(source, lanes);
      case 'm': return holds(Type::U8, lanes);
      case 'x': return holds(Type::I64, lanes);
      case 's': return holds(type, 1);
      case 'i': return holds(Type::I64, 1);
      case 't': return holds(type, kTileColumns);
      case 'o': return holds(Type::U8, 0);
      case 'a': return word < function_->arguments;
      case 'b': return word < limits_.buffers;
      case 'z': return word < limits_.sizes;
      case 'f': return word < limits_.imports;
      case 'e': return word >= 1 && word <= limits_.failures;
      case 'j': return target >= begin_ && target < end_ && marks_[target] == Instruction;
      case 'k':
        return is_function(target) && header(target).arguments == lanes - 1U &&
               frame_end(header(target)) <= function_->frame_offset;
      default: return letter == 'w';
    }
  }

  std::span<const Word> words_;
  Mark* marks_;
  const Limits& limits_;
  // The function being checked, and its instructions.
  const FunctionHeader* function_ = nullptr;
  size_t begin_ = 0, end_ = 0;
};

}  // namespace

const char* validate(std::span<const std::byte> code, std::span<const uint64_t> entry_addresses,
                     const Limits& limits) {
  if (code.size() < sizeof(ImageHeader) || code.size() % sizeof(Word) != 0 ||
      reinterpret_cast<uintptr_t>(code.data()) % alignof(Word) != 0) {
    return "the words are cut short or misaligned";
  }
  const auto& image = *reinterpret_cast<const ImageHeader*>(code.data());
  if (image.magic != kMagic) return "the magic number is wrong";
  if (image.version != kVersion) return "the version is not one that this runtime reads";

  const std::span words(reinterpret_cast<const Word*>(code.data()), code.size() / sizeof(Word));
  auto* marks = static_cast<Validator::Mark*>(std::calloc(words.size(), sizeof(Validator::Mark)));
  if (marks == nullptr) return kNoMemoryToValidate;
  Validator validator(words, marks, limits);
  const char* fault = validator.check_functions();
  for (const uint64_t address : entry_addresses) {
    if (fault == nullptr && !validator.is_entry(address)) fault = "an entry is not a function";
  }
  std::free(marks);
  return fault;
}

}  // namespace tenon::runtime::portable
