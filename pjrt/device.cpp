#include "pjrt/device.h"

#include <numeric>

#include "graph/ranks.h"
#include "pjrt/abi.h"

namespace tenon::pjrt {
namespace {

struct CreateClient : Header {
  List<NamedValue> options;
  std::array<void*, 4> key_value_store;
  Client* client;
};

struct LookUp : Act<Client> {
  int id;
  Device* device;
};

struct Assign : Act<Client> {
  int replicas, partitions;
  size_t size;
  int* devices;
};

struct GetDescribedAttributes : Act<> {
  size_t count;
  const NamedValue* attributes;
};

struct GetDeviceAttributes : Act<> {
  List<NamedValue> attributes;
  Owner owner;
};

constexpr std::string_view kName = "tenon";
constexpr std::string_view kVersion = "tenon " TENON_VERSION;

int64_t wanted_devices(List<NamedValue> options) {
  for (const NamedValue& option : options) {
    if (view(option.name) == "devices" && option.type == NamedValue::Integer) return option.integer;
  }
  return 1;
}

void offer_client(Table& table) {
  using enum Slot;
  table.offer(ClientCreate,
              [](CreateClient& a) { a.client = new Client(wanted_devices(a.options)); });
  table.offer(ClientDestroy, [](Act<Client>& a) { delete a.self; });
  table.offer(PlatformVersion, [](Get<Text>& a) { a.answer = kVersion; });
  table.offer(ClientMemories, [](Get<List<Memory*>, Client>& a) { a.answer = a.self->memories; });
  table.offer(DefaultDeviceAssignment,
              [](Assign& a) { std::iota(a.devices, a.devices + a.size, 0); });
  table.offer({PlatformName, DeviceKind}, [](Get<Text>& a) { a.answer = kName; });
  table.offer({ClientProcessIndex, DeviceProcessIndex}, [](Get<int>& a) { a.answer = 0; });
  table.offer({Devices, AddressableDevices},
              [](Get<List<Device*>, Client>& a) { a.answer = a.self->devices; });
  table.offer({LookupDevice, LookupAddressableDevice},
              [](LookUp& a) { a.device = a.self->device(a.id); });
}

void offer_memories(Table& table) {
  using enum Slot;
  table.offer(MemoryKind, [](Get<Text, Memory>& a) { a.answer = kMemoryKinds[a.self->kind]; });
  table.offer(MemoryKindId, [](Get<int, Memory>& a) { a.answer = a.self->kind; });
  table.offer(MemoryDevices,
              [](Get<List<Device*>, Memory>& a) { a.answer = {&a.self->device, 1}; });
  table.offer(MemoryId, [](Get<int, Memory>& a) {
    a.answer = a.self->device->id * static_cast<int>(kMemoryKinds.size()) + a.self->kind;
  });
  table.offer({MemoryDebugString, MemoryToString},
              [](Get<Text, Memory>& a) { a.answer = a.self->description; });
}

}  // namespace

Client::Client(int64_t device_count) {
  if (device_count < 1 || device_count > graph::kMaxRanks)
    fail({}, "{} devices are asked for; expected 1 to {}", device_count, graph::kMaxRanks);
  for (int id = 0; id < device_count; ++id) {
    Device& device = own_devices_.emplace_back(Device{id, fmt::format("TenonDevice(id={})", id)});
    devices.push_back(&device);
    for (int kind = 0; kind < std::ssize(kMemoryKinds); ++kind) {
      own_memories_.push_back(
          {&device, kind, fmt::format("TenonMemory(device={}, kind={})", id, kMemoryKinds[kind])});
      device.memories.push_back(memories.emplace_back(&own_memories_.back()));
    }
  }
}

Device* Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices))
    fail({}, "there is no device {} among Tenon's {}", id, devices.size());
  return devices[id];
}

void offer_devices(Table& table) {
  using enum Slot;
  offer_client(table);
  offer_memories(table);
  table.offer(DeviceIsAddressable, [](Get<bool>& a) { a.answer = true; });
  table.offer(DescribedAttributes, [](GetDescribedAttributes& a) { a.count = 0; });
  table.offer(DeviceAttributes, [](GetDeviceAttributes& a) { a.attributes = {}, a.owner = {}; });
  table.offer(DeviceDescription, [](Get<Device*, Device>& a) { a.answer = a.self; });
  table.offer(DeviceMemories, [](Get<List<Memory*>, Device>& a) { a.answer = a.self->memories; });
  table.offer(DeviceDefaultMemory, [](Get<Memory*, Device>& a) { a.answer = a.self->memories[0]; });
  table.offer({DeviceId, DeviceHardwareId}, [](Get<int, Device>& a) { a.answer = a.self->id; });
  table.offer({DeviceDebugString, DeviceToString},
              [](Get<Text, Device>& a) { a.answer = a.self->description; });
}

}  // namespace tenon::pjrt
