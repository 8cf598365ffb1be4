#include "codegen/llvm/emit_memory.h"

#include <llvm/Analysis/VectorUtils.h>

#include "codegen/llvm/emit_lookup.h"
#include "codegen/llvm/lane_pattern.h"

namespace tenon::codegen {
namespace {

// One access. Its values have the type in memory, which is whole bytes.
class AccessEmitter {
 public:
  AccessEmitter(Frame& frame, IndexEmitter& indices, const Memory& memory,
                const loops::Access& access, int lanes)
      : frame_(frame),
        ir_(frame.ir),
        indices_(indices),
        memory_(memory),
        position_(linearize(access.index, memory.buffer->shape)),
        active_(access.active),
        lanes_(lanes),
        bytes_(memory.buffer->element.bytes()),
        element_(frame.type({memory.buffer->element})) {
    if (element_->isIntegerTy()) element_ = ir_.getIntNTy(8 * bytes_);
    if (lanes > 1) varying_ = indices.varying_part(position_);
    if (const std::optional<Dim> stride = varying_.stride(kLane)) {
      if (varying_ == *stride * Dim(kLane)) stride_ = stride->constant();
    }
    origin_ = indices.address(element_, memory.base, position_ - varying_);
    if (varying_.symbols() == std::vector{kLane} && std::abs(stride_.value_or(2)) > 1) {
      for (int64_t k = 0; k < active_.constant().value_or(lanes); ++k)
        offsets_.push_back(varying_.evaluate([&](Symbol) { return k; }));
    }
  }

  llvm::Value* origin() const { return origin_; }
  llvm::Type* type() const { return lanes_ == 1 ? element_ : vector_of(lanes_); }

  llvm::Value* load() {
    if (is_lookup()) return look_up();
    if (uses_gather() && loaded_ranges().empty()) {
      return tagged(ir_.CreateMaskedGather(type(), addresses(), alignment(), mask(), zero()));
    }
    if (uses_mask(/*is_store=*/false)) {
      return tagged(ir_.CreateMaskedLoad(type(), origin_, alignment(), mask(), zero()));
    }
    if (const std::optional<int64_t> count = active_.constant()) return load_first(*count);
    return frame_.choose(
        all_active(), [&] { return load_first(lanes_); },
        [&] {
          llvm::Value* staging = frame_.stack_slot(type());
          ir_.CreateStore(zero(), staging);
          for_each_active_lane([&](llvm::Value* lane) {
            ir_.CreateStore(load_at(address(lane), element_), advance(staging, lane));
          });
          return ir_.CreateLoad(type(), staging);
        });
  }

  void store(llvm::Value* value) {
    if (uses_gather() && ranges_to_store(offsets_).empty()) {
      tagged(ir_.CreateMaskedScatter(value, addresses(), alignment(), mask()));
    } else if (uses_mask(/*is_store=*/true)) {
      tagged(ir_.CreateMaskedStore(value, origin_, alignment(), mask()));
    } else if (const std::optional<int64_t> count = active_.constant()) {
      store_first(*count, value);
    } else {
      frame_.branch(
          all_active(), [&] { store_first(lanes_, value); },
          [&] {
            for_each_active_lane(
                [&](llvm::Value* lane) { store_at(address(lane), extract(value, lane)); });
          });
    }
  }

 private:
  bool is_lookup() const {
    return !stride_ && offsets_.empty() && bytes_ == 1 &&
           memory_.buffer->shape == Shape{kLookupTableBytes} && has_lookup(frame_.target, lanes_);
  }

  llvm::Value* look_up() {
    const auto part = [&](int first, int count) {
      return load_at(advance(memory_.base, first), vector_of(count));
    };
    llvm::Value* found = emit_lookup(frame_, part, indices_.evaluate(position_, type()));
    return active_ == Dim(lanes_) ? found : ir_.CreateSelect(mask(), found, zero());
  }

  // Only AVX-512's gathers beat scalar loads, and only at addresses that are costly one by one.
  bool uses_gather() const {
    return !stride_ && lanes_ >= 8 && (bytes_ == 4 || bytes_ == 8) && frame_.target.has("avx512f");
  }

  bool uses_mask(bool is_store) const {
    if (stride_ != 1 || active_ == Dim(lanes_) || bytes_ > 8) return false;
    // A masked access would keep the buffer out of registers.
    if (active_.is_constant() && llvm::isa<llvm::AllocaInst>(memory_.base)) return false;
    if (frame_.target.has("avx512bw")) return true;
    // AVX's masked store is microcoded on AMD, where a few plain stores are faster.
    return bytes_ >= 4 && frame_.target.has("avx") && !(is_store && active_.is_constant());
  }

  llvm::Value* load_first(int64_t count) {
    if (count == 0) return zero();
    if (lanes_ == 1) return load_at(origin_, element_);
    if (stride_ == 1) return widen(load_at(origin_, vector_of(count)), count);
    if (stride_ == -1) {
      llvm::Value* backward = load_at(advance(origin_, 1 - count), vector_of(count));
      return widen(ir_.CreateVectorReverse(backward), count);
    }
    if (stride_ == 0) return widen(ir_.CreateVectorSplat(count, load_at(origin_, element_)), count);
    if (stride_ == 2 && count == lanes_) return load_every_other();
    if (const std::vector<LaneRange> ranges = loaded_ranges(); !ranges.empty())
      return load_ranges(ranges);

    IndexEmitter::Scope scope(indices_);
    llvm::Value* result = zero();
    for (int64_t k = 0; k < count; ++k) {
      result = ir_.CreateInsertElement(result, load_at(address(ir_.getInt64(k)), element_), k);
    }
    return result;
  }

  // The two loads overlap by one element, so that the second ends at the last lane.
  llvm::Value* load_every_other() {
    llvm::SmallVector<int, 16> picks;
    for (int k = 0; k < lanes_; ++k) picks.push_back(2 * k < lanes_ ? 2 * k : 2 * k + 1);
    llvm::Value* front = load_at(origin_, type());
    return ir_.CreateShuffleVector(front, load_at(advance(origin_, lanes_ - 1), type()), picks);
  }

  std::vector<LaneRange> loaded_ranges() const {
    return ranges_to_load(offsets_, frame_.target.vector_bytes / bytes_);
  }

  llvm::Value* load_ranges(const std::vector<LaneRange>& ranges) {
    const int64_t length = ranges[0].length;
    llvm::SmallVector<llvm::Value*> pieces;
    for (const LaneRange& range : ranges)
      pieces.push_back(load_at(advance(origin_, range.first), vector_of(length)));
    // LLVM finds better shuffles among whole registers.
    pieces.resize(std::bit_ceil(pieces.size()), llvm::PoisonValue::get(vector_of(length)));
    llvm::Value* all = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(ir_, pieces);

    llvm::SmallVector<int, 16> picks(lanes_, static_cast<int>(length * std::ssize(pieces)));
    for (size_t k = 0; k < offsets_.size(); ++k) {
      const auto range = std::ranges::find_if(
          ranges, [&](const LaneRange& each) { return offsets_[k] < each.first + length; });
      picks[k] = static_cast<int>((range - ranges.begin()) * length + offsets_[k] - range->first);
    }
    return ir_.CreateShuffleVector(all, llvm::Constant::getNullValue(all->getType()), picks);
  }

  // Of the lanes that share an element, the last is stored.
  void store_ranges(const std::vector<LaneRange>& ranges, llvm::Value* value) {
    for (const auto [first, length] : ranges) {
      llvm::SmallVector<int, 16> picks(length);
      for (int k = 0; k < std::ssize(offsets_); ++k) {
        if (offsets_[k] >= first && offsets_[k] < first + length) picks[offsets_[k] - first] = k;
      }
      store_at(advance(origin_, first), ir_.CreateShuffleVector(value, picks));
    }
  }

  void store_first(int64_t count, llvm::Value* value) {
    if (count > 1 && (stride_ == 1 || stride_ == -1)) {
      if (count < lanes_) {
        value = ir_.CreateShuffleVector(value, llvm::createSequentialMask(0, count, 0));
      }
      if (stride_ == 1) return store_at(origin_, value);
      return store_at(advance(origin_, 1 - count), ir_.CreateVectorReverse(value));
    }
    if (const std::vector<LaneRange> ranges = ranges_to_store(offsets_); !ranges.empty())
      return store_ranges(ranges, value);
    IndexEmitter::Scope scope(indices_);
    for (int64_t k = 0; k < count; ++k) {
      llvm::Value* pointer = address(ir_.getInt64(k));
      store_at(pointer, extract(value, ir_.getInt64(k)));
    }
  }

  void for_each_active_lane(Frame::IndexedBody body) {
    IndexEmitter::Scope scope(indices_);
    frame_.loop(ir_.getInt64(0), indices_.scalar(active_), 1, body);
  }

  // Pads a vector of `count` lanes with zeros.
  llvm::Value* widen(llvm::Value* value, int64_t count) {
    if (count == lanes_) return value;
    llvm::SmallVector<int, 16> picks;
    for (int k = 0; k < lanes_; ++k) picks.push_back(std::min<int>(k, count));
    return ir_.CreateShuffleVector(value, llvm::Constant::getNullValue(value->getType()), picks);
  }

  llvm::Value* address(llvm::Value* lane) {
    return advance(origin_, indices_.scalar(varying_, lane));
  }
  llvm::Value* addresses() {
    return advance(origin_, indices_.evaluate(varying_, frame_.type({kI64, lanes_})));
  }
  llvm::Value* advance(llvm::Value* pointer, int64_t elements) {
    return advance(pointer, ir_.getInt64(elements));
  }
  llvm::Value* advance(llvm::Value* pointer, llvm::Value* elements) {
    return elements == ir_.getInt64(0) ? pointer : ir_.CreateGEP(element_, pointer, elements);
  }

  llvm::Value* load_at(llvm::Value* pointer, llvm::Type* type) {
    return tagged(ir_.CreateAlignedLoad(type, pointer, alignment()));
  }
  void store_at(llvm::Value* pointer, llvm::Value* value) {
    tagged(ir_.CreateAlignedStore(value, pointer, alignment()));
  }
  llvm::Value* tagged(llvm::Instruction* access) const {
    access->setMetadata(llvm::LLVMContext::MD_tbaa, memory_.alias_tag);
    return access;
  }

  llvm::Value* extract(llvm::Value* value, llvm::Value* lane) {
    return lanes_ == 1 ? value : ir_.CreateExtractElement(value, lane);
  }
  llvm::Value* all_active() {
    return ir_.CreateICmpEQ(indices_.scalar(active_), ir_.getInt64(lanes_));
  }
  llvm::Value* mask() { return indices_.mask(active_, lanes_); }
  llvm::Value* zero() const { return llvm::Constant::getNullValue(type()); }
  llvm::Type* vector_of(int64_t count) const { return llvm::FixedVectorType::get(element_, count); }
  llvm::Align alignment() const { return llvm::Align(std::min<int64_t>(bytes_, 8)); }

  Frame& frame_;
  llvm::IRBuilder<>& ir_;
  IndexEmitter& indices_;
  const Memory& memory_;
  Dim position_;
  const Dim& active_;
  int lanes_;
  int64_t bytes_;
  llvm::Type* element_;
  // A lane's element is `varying_` past `origin_`; if that is a multiple of the lane, by `stride_`.
  llvm::Value* origin_ = nullptr;
  Dim varying_;
  std::optional<int64_t> stride_;
  // `varying_` in each lane that may be active, if that is a constant pattern but no plain vector.
  std::vector<int64_t> offsets_;
};

}  // namespace

llvm::Value* emit_load(Frame& frame, IndexEmitter& indices, const Memory& memory,
                       const loops::Access& access, int lanes) {
  llvm::Value* stored = AccessEmitter(frame, indices, memory, access, lanes).load();
  const ElementType element = memory.buffer->element;
  if (element.is_bool()) return frame.ir.CreateIsNotNull(stored);
  return frame.ir.CreateTrunc(stored, frame.type({element, lanes}));
}

void emit_store(Frame& frame, IndexEmitter& indices, const Memory& memory,
                const loops::Access& access, llvm::Value* value, int lanes) {
  AccessEmitter emitter(frame, indices, memory, access, lanes);
  emitter.store(frame.ir.CreateZExt(value, emitter.type()));
}

void emit_prefetch(Frame& frame, IndexEmitter& indices, const Memory& memory,
                   const loops::Access& access) {
  constexpr int kRead = 0, kKeepInAllCaches = 3, kData = 1;
  llvm::IRBuilder<>& ir = frame.ir;
  llvm::Value* address = AccessEmitter(frame, indices, memory, access, 1).origin();
  ir.CreateIntrinsic(
      llvm::Intrinsic::prefetch, {ir.getPtrTy()},
      {address, ir.getInt32(kRead), ir.getInt32(kKeepInAllCaches), ir.getInt32(kData)});
}

}  // namespace tenon::codegen
