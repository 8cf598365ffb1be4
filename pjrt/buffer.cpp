#include "pjrt/buffer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "pjrt/abi.h"
#include "support/checked.h"
#include "tenon/runtime.h"

namespace tenon::pjrt {
namespace {

constexpr size_t kMostDimensions = 64;

// clang-format off
constexpr auto kDtypes = std::to_array<std::string_view>({
    "", "i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "f32", "f64", "bf16",
    "complex<f32>", "complex<f64>", "f8E5M2", "f8E4M3FN", "f8E4M3B11FNUZ", "f8E5M2FNUZ", "f8E4M3FNUZ",
    "i4", "ui4", "token", "i2", "ui2", "f8E4M3", "f8E3M4", "f8E8M0FNU", "f4E2M1FN", "", "",
    "f6E2M3FN", "f6E3M2FN"});
// clang-format on

struct Layout : Header {
  struct : Header {
    List<int64_t> minor_to_major;
    const int64_t* tile_sizes;
    const size_t* tile_ranks;
    size_t tile_count;
  } tiled;
  int is_strided;  // then `minor_to_major` has strides
};

enum Borrowing : uint32_t {
  kDuringCall,
  kDuringTransfer,
  kForLife
};  // NOLINT(performance-enum-size)

struct FromHost : Act<> {
  const std::byte* data;
  TypeCode type;
  List<int64_t> shape, byte_strides;
  Borrowing borrowing;
  Device* device;
  Memory* memory;  // or null for the device's default
  const Layout* layout;
  Event* done_with_data;
  Buffer* buffer;
};

struct ToHost : Act<Buffer> {
  const Layout* layout;
  std::byte* data;
  size_t bytes;
  Event* done;
};

template <typename Place>
struct CopyTo : Act<Buffer> {
  Place* destination;
  Buffer* copy;
};

void require_row_major(const Layout* layout, size_t rank) {
  if (layout == nullptr) return;
  if (layout->is_strided != 0 || layout->tiled.tile_count > 0 ||
      !std::ranges::equal(layout->tiled.minor_to_major, row_major_order(rank)))
    throw Failure(Code::Unimplemented, "Tenon's arrays are row-major");
}

// Copies a strided array whose innermost `run` bytes are dense, and returns the end of the copy.
std::byte* gather(const std::byte* from, std::span<const int64_t> shape, const int64_t* strides,
                  size_t run, std::byte* into) {
  if (shape.empty()) return std::copy_n(from, run, into);
  for (int64_t i = 0; i < shape[0]; ++i)
    into = gather(from + i * strides[0], shape.subspan(1), strides + 1, run, into);
  return into;
}

void from_host(FromHost& a) {
  require_row_major(a.layout, a.shape.count);
  const std::span shape(a.shape.items, a.shape.count);
  auto run = static_cast<int64_t>(tenon_dtype_bytes(dtype_of(a.type)));
  int64_t bytes = run;
  for (const int64_t size : shape) bytes = checked_multiply(bytes, size);
  size_t outer = shape.size();
  while (outer > 0 && (a.byte_strides.count == 0 || shape[outer - 1] == 1 ||
                       a.byte_strides.items[outer - 1] == run))
    run *= shape[--outer];

  // As XLA, which programs that change an array afterwards have come to rely on.
  const bool borrows = a.borrowing >= kForLife && outer == 0 && bytes > 0 &&
                       reinterpret_cast<uintptr_t>(a.data) % Storage::kAlignment == 0;
  const auto returned = borrows ? std::make_shared<Signal>() : nullptr;
  const auto storage = borrows ? std::make_shared<Storage>(a.data, bytes, returned)
                               : std::make_shared<Storage>(bytes);
  if (!borrows && bytes > 0)
    gather(a.data, shape.first(outer), a.byte_strides.items, run, storage->data());
  Memory* memory = a.memory != nullptr ? a.memory : a.device->memories[0];
  a.buffer = new Buffer(a.type, {shape.begin(), shape.end()}, memory, storage);
  a.done_with_data = new Event{returned};
}

void to_host(ToHost& a) {
  require_row_major(a.layout, a.self->shape.size());
  const std::shared_ptr<Storage> storage = a.self->storage();
  if (a.data == nullptr) {
    a.bytes = storage->bytes();
    return;
  }
  if (a.bytes < storage->bytes())
    throw Failure(Code::InvalidArgument, "the array does not fit its destination");
  std::copy_n(storage->data(), storage->bytes(), a.data);
  a.done = new Event;
}

Buffer* copy_into(Memory* memory, const Buffer& buffer) {
  const std::shared_ptr<Storage> original = buffer.storage();
  const auto copy = std::make_shared<Storage>(original->bytes());
  std::copy_n(original->data(), original->bytes(), copy->data());
  return new Buffer(buffer.type, buffer.shape, memory, copy);
}

}  // namespace

std::span<const int64_t> row_major_order(size_t rank) {
  static constexpr auto kDescending = [] {
    std::array<int64_t, kMostDimensions> axes{};
    std::ranges::copy(std::views::iota(size_t{0}, kMostDimensions), axes.rbegin());
    return axes;
  }();
  if (rank > kDescending.size())
    throw Failure(Code::InvalidArgument, "an array has over 64 dimensions");
  return {kDescending.data() + kDescending.size() - rank, rank};
}

const std::string* row_major_layout(size_t rank) {
  static const auto* const kLayouts = [] {
    auto* all = new std::vector<std::string>;
    while (all->size() <= kMostDimensions)
      all->push_back(fmt::format("{{{}}}", fmt::join(row_major_order(all->size()), ",")));
    return all;
  }();
  return &(*kLayouts)[row_major_order(rank).size()];
}

TypeCode type_code(std::string_view dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype);
  if (found == kDtypes.end())
    throw Failure(Code::Unimplemented, "JAX has no type " + std::string(dtype));
  return static_cast<TypeCode>(found - kDtypes.begin());
}

const char* dtype_of(TypeCode code) {
  if (code < 0 || code >= std::ssize(kDtypes) || kDtypes[code].empty())
    throw Failure(Code::Unimplemented, "Tenon has no element type number " + std::to_string(code));
  return kDtypes[code].data();
}

void Buffer::require_storage() const {
  if (!storage_)
    throw Failure(Code::InvalidArgument,
                  "the array has been deleted or donated, or its call was interrupted");
}

std::shared_ptr<Storage> Buffer::storage() const {
  const std::scoped_lock lock(mutex_);
  require_storage();
  return storage_;
}

bool Buffer::is_deleted() const {
  const std::scoped_lock lock(mutex_);
  return storage_ == nullptr;
}

void Buffer::delete_storage() {
  std::shared_ptr<Storage> last;  // freed after the lock, since that may call back
  const std::scoped_lock lock(mutex_);
  last.swap(storage_);
}

void Buffer::move_to(std::shared_ptr<Storage> copy) {
  const std::scoped_lock lock(mutex_);
  if (storage_ && views_.empty() && !is_fixed_) storage_.swap(copy);
}

std::byte* Buffer::fixed_address() {
  is_fixed_ = true;
  return storage()->data();
}

void Buffer::add_view() {
  const std::scoped_lock lock(mutex_);
  require_storage();
  views_.push_back(storage_);
}

void Buffer::remove_view() {
  std::shared_ptr<Storage> last;
  const std::scoped_lock lock(mutex_);
  if (views_.empty()) throw Failure(Code::InvalidArgument, "the array has no view");
  last.swap(views_.back());
  views_.pop_back();
}

void offer_buffers(Table& table) {
  using enum Slot;
  table.offer(BufferFromHost, [](FromHost& a) { from_host(a); });
  table.offer(BufferToHost, [](ToHost& a) { to_host(a); });
  table.offer(BufferDestroy, [](Act<Buffer>& a) { delete a.self; });
  table.offer(BufferDelete, [](Act<Buffer>& a) { a.self->delete_storage(); });
  table.offer(BufferRetain, [](Act<Buffer>& a) { a.self->add_view(); });
  table.offer(BufferRelease, [](Act<Buffer>& a) { a.self->remove_view(); });
  table.offer(BufferIsDeleted, [](Get<bool, Buffer>& a) { a.answer = a.self->is_deleted(); });
  table.offer(BufferIsOnCpu, [](Get<bool>& a) { a.answer = true; });
  table.offer(BufferType, [](Get<TypeCode, Buffer>& a) { a.answer = a.self->type; });
  table.offer(BufferSize, [](Get<size_t, Buffer>& a) { a.answer = a.self->storage()->bytes(); });
  table.offer(BufferReadyEvent, [](Get<Event*>& a) { a.answer = new Event; });
  table.offer(BufferDynamicAxes, [](Get<List<size_t>>& a) { a.answer.count = 0; });
  table.offer(BufferMemory, [](Get<Memory*, Buffer>& a) { a.answer = a.self->memory; });
  table.offer(BufferDevice, [](Get<Device*, Buffer>& a) { a.answer = a.self->memory->device; });
  table.offer(BufferAddress, [](Get<void*, Buffer>& a) { a.answer = a.self->fixed_address(); });
  table.offer(BufferData, [](Get<void*, Buffer>& a) { a.answer = a.self->storage()->data(); });
  table.offer({BufferShape, BufferUnpaddedShape},
              [](Get<List<int64_t>, Buffer>& a) { a.answer = a.self->shape; });
  table.offer(BufferCopyToMemory,
              [](CopyTo<Memory>& a) { a.copy = copy_into(a.destination, *a.self); });
  table.offer(BufferCopyToDevice,
              [](CopyTo<Device>& a) { a.copy = copy_into(a.destination->memories[0], *a.self); });
  table.offer(BufferLayout, [](Get<Layout, Buffer>& a) {
    a.answer = {{sizeof(Layout)}, {{sizeof a.answer.tiled}}};
    a.answer.tiled.minor_to_major = row_major_order(a.self->shape.size());
  });
}

}  // namespace tenon::pjrt
