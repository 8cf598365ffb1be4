// How the PJRT C interface is called. Each function takes a struct, which later versions only add
// to. Those here end at the last field that Tenon uses, and a caller's must be at least that long.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>

namespace tenon::pjrt {

struct Header {
  size_t struct_size;
  const void* extensions;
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

// What a caller frees an answer with. Tenon's answers live as long as the object that was asked.
struct Owner {
  void* object = nullptr;
  void (*release)(void*) = [](void*) {};
};

// PJRT_NamedValue.
struct NamedValue : Header {
  enum Type : uint32_t { Integer = 1, Integers, Real };  // NOLINT(performance-enum-size)

  NamedValue(std::string_view name, float value)
      : Header{sizeof(NamedValue)}, name{name.data(), name.size()}, type(Real), real(value) {}
  NamedValue(std::string_view name, std::span<const int64_t> values)
      : Header{sizeof(NamedValue)},
        name{name.data(), name.size()},
        type(Integers),
        integers(values.data()),
        count(values.size()) {}

  Text name;
  Type type;
  union {
    int64_t integer;
    const int64_t* integers;
    float real;
  };
  size_t count = 1;
};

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
  DeviceId, DeviceProcessIndex, DescribedAttributes, DeviceKind, DeviceDebugString, DeviceToString,
  DeviceDescription, DeviceIsAddressable, DeviceHardwareId, DeviceMemories, DeviceDefaultMemory,
  MemoryId = 35, MemoryKind, MemoryDebugString, MemoryToString, MemoryDevices,
  ExecutableDestroy, ExecutableName, ReplicaCount, PartitionCount, OutputCount, CodeSize,
  CostAnalysis, OutputMemoryKinds,
  LoadedDestroy = 50, LoadedExecutable, LoadedDevices,
  Execute = 55,
  BufferDestroy = 58, BufferType, BufferShape, BufferUnpaddedShape, BufferDynamicAxes, BufferLayout,
  BufferSize, BufferDevice, BufferMemory, BufferDelete, BufferIsDeleted, BufferCopyToDevice,
  BufferToHost, BufferIsOnCpu, BufferReadyEvent, BufferAddress, BufferRetain, BufferRelease, BufferData,
  OutputTypes = 90, OutputShapes, BufferCopyToMemory,
  Fingerprint = 94,
  MemoryStatistics = 96, MemoryKindId,
  ExecuteContextCreate, ExecuteContextDestroy,
  LoadedAssignment = 117,
  DeviceAttributes = 128,
  LoadedDevicePlaces = 130,
  ErrorPayloads = 132,
  ParameterMemoryKinds = 134,
  End
};
// clang-format on

// PJRT_Extension_Type.
enum class Extension : uint32_t { Layouts = 4, Shardings = 19 };  // NOLINT(performance-enum-size)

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

  template <typename Function>
  void offer(std::initializer_list<Slot> slots, Function function) {
    for (const Slot slot : slots) offer(slot, function);
  }

  // The functions come in the order of the extension's struct, which lives for ever.
  template <typename... Functions>
  void extend(Extension type, Functions...) {
    struct Link {
      size_t struct_size;
      Extension type;
      const void* next;
      std::array<Failure* (*)(Header*), sizeof...(Functions)> functions;
    };
    header_.extensions = new Link{sizeof(Link), type, header_.extensions, {call<Functions>...}};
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
    int minor = 104;
  };

  // The size ends with the last function that is offered. Callers that look beyond it are refused.
  Header header_ = {sizeof(Header) + sizeof(Version) +
                    sizeof(void*) * static_cast<size_t>(Slot::End)};
  [[maybe_unused]] Version version_ = {{sizeof(Version)}};
  std::array<Failure* (*)(Header*), 192> functions_;
};

void offer_devices(Table& table);
void offer_events(Table& table);
void offer_buffers(Table& table);
void offer_executables(Table& table);
void offer_ports(Table& table);

}  // namespace tenon::pjrt
