// How the PJRT C interface is called. Each function takes a struct, which later versions only add
// to. Those here end at the last field that Tenon uses, and a caller's must be at least that long.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace tenon::pjrt {

struct Header {
  size_t struct_size;
  void* extensions;
};

// Most functions act on one object, and give nothing, a value or a list.
template <typename Object = void>
struct Act : Header {
  Object* self;
};
template <typename Answer, typename Object = void>
struct Get : Act<Object> {
  Answer answer;
};
template <typename Item>
struct List {
  const Item* items;
  size_t count;

  List& operator=(const auto& kept) {
    return items = std::data(kept), count = std::size(kept), *this;
  }
  const Item* begin() const { return items; }
  const Item* end() const { return items + count; }
};
using Text = List<char>;
inline std::string_view view(Text text) { return {text.items, text.count}; }

enum class Code : uint8_t {
  InvalidArgument = 3,
  ResourceExhausted = 8,
  Unimplemented = 12,
  Internal = 13
};

// PJRT_Error. A function throws one, and its caller gets a copy.
struct Failure : std::runtime_error {
  Failure(Code code, const std::string& message) : runtime_error(message), code(code) {}
  Code code;
};

// Positions in PJRT_Api.
// clang-format off
enum class Slot : uint8_t {
  ErrorDestroy, ErrorMessage, ErrorCode, PluginInitialize, PluginAttributes,
  EventDestroy, EventIsReady, EventError, EventAwait, EventOnReady,
  ClientCreate, ClientDestroy, PlatformName, ClientProcessIndex, PlatformVersion, Devices,
  AddressableDevices, LookupDevice, LookupAddressableDevice, ClientMemories, Compile,
  DefaultDeviceAssignment, BufferFromHost,
  DeviceId, DeviceProcessIndex, DeviceAttributes, DeviceKind, DeviceDebugString, DeviceToString,
  DeviceDescription, DeviceIsAddressable, DeviceHardwareId, DeviceMemories, DeviceDefaultMemory,
  MemoryId = 35, MemoryKind, MemoryDebugString, MemoryToString, MemoryDevices,
  ExecutableDestroy, ExecutableName, ReplicaCount, PartitionCount, OutputCount, CodeSize,
  OutputMemoryKinds = 47,
  LoadedDestroy = 50, LoadedExecutable, LoadedDevices,
  Execute = 55,
  BufferDestroy = 58, BufferType, BufferShape, BufferUnpaddedShape, BufferDynamicAxes, BufferLayout,
  BufferSize, BufferDevice, BufferMemory, BufferDelete, BufferIsDeleted, BufferCopyToDevice,
  BufferToHost, BufferIsOnCpu, BufferReadyEvent, BufferAddress, BufferRetain, BufferRelease, BufferData,
  OutputTypes = 90, OutputShapes, BufferCopyToMemory,
  MemoryStatistics = 96, MemoryKindId,
  ExecuteContextCreate, ExecuteContextDestroy,
  End
};
// clang-format on

// Of the exception that is being handled.
Failure* current_failure();

// PJRT_Api.
class Table {
 public:
  // Every function fails as not implemented, until it is offered.
  Table();

  // `function` takes the struct by reference, captures nothing, and may throw.
  template <typename Function>
  void offer(Slot slot, Function) {
    functions_[static_cast<size_t>(slot)] = call<Function>;
  }

 private:
  template <typename Function, typename Arguments>
  static void apply(void (Function::*)(Arguments&) const, Header* header) {
    // A size leaves out the padding after the last field.
    if (header->struct_size + alignof(Arguments) <= sizeof(Arguments))
      throw Failure(Code::InvalidArgument, "the caller's version of PJRT is too old for Tenon");
    Function()(*static_cast<Arguments*>(header));
  }

  template <typename Function>
  static Failure* call(Header* header) noexcept {
    try {
      apply(&Function::operator(), header);
      return nullptr;
    } catch (...) {
      return current_failure();
    }
  }

  struct Version : Header {
    int major = 0;
    int minor = 70;
  };

  // The size ends with the last function that is offered. Callers that look beyond it are refused.
  [[maybe_unused]] Header header_ = {sizeof(Header) + sizeof(Version) +
                                     sizeof(void*) * static_cast<size_t>(Slot::End)};
  [[maybe_unused]] Version version_ = {{sizeof(Version)}};
  std::array<Failure* (*)(Header*), 192> functions_;
};

void offer_device(Table& table);
void offer_events(Table& table);
void offer_buffers(Table& table);
void offer_executables(Table& table);

// What stands for the client, its device and its memory, none of which has any state.
void* the_device();
inline constexpr std::string_view kMemoryKind = "device";

}  // namespace tenon::pjrt
