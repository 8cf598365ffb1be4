// The client, its one device, and that device's one memory.

#include "pjrt/abi.h"

namespace tenon::pjrt {
namespace {

struct CreateClient : Header {
  std::array<void*, 6> options_and_key_value_store;
  void* client;
};

struct LookUp : Act<> {
  int id;
  void* device;
};

struct Assign : Act<> {
  int replicas, partitions;
  size_t size;
  int* devices;
};

struct GetAttributes : Act<> {
  size_t count;
  const void* attributes;
};

constexpr std::string_view kName = "tenon";
constexpr std::string_view kVersion = "tenon " TENON_VERSION;
constexpr std::string_view kDescription = "TenonDevice(id=0)";

}  // namespace

void* the_device() {
  static char device;
  return &device;
}

void offer_device(Table& table) {
  using enum Slot;
  const auto offer_all = [&](std::initializer_list<Slot> slots, auto function) {
    for (const Slot slot : slots) table.offer(slot, function);
  };
  table.offer(ClientCreate, [](CreateClient& a) { a.client = the_device(); });
  table.offer(ClientDestroy, [](Act<>&) {});
  table.offer(PlatformVersion, [](Get<Text>& a) { a.answer = kVersion; });
  table.offer(DeviceIsAddressable, [](Get<bool>& a) { a.answer = true; });
  table.offer(DeviceAttributes, [](GetAttributes& a) { a.count = 0; });
  table.offer(DefaultDeviceAssignment, [](Assign& a) { std::fill_n(a.devices, a.size, 0); });
  offer_all({PlatformName, DeviceKind}, [](Get<Text>& a) { a.answer = kName; });
  offer_all({DeviceDebugString, DeviceToString}, [](Get<Text>& a) { a.answer = kDescription; });
  offer_all({MemoryKind, MemoryDebugString, MemoryToString},
            [](Get<Text>& a) { a.answer = kMemoryKind; });
  offer_all(
      {ClientProcessIndex, DeviceId, DeviceProcessIndex, DeviceHardwareId, MemoryId, MemoryKindId},
      [](Get<int>& a) { a.answer = 0; });
  offer_all({DeviceDescription, DeviceDefaultMemory, BufferDevice, BufferMemory},
            [](Get<void*>& a) { a.answer = the_device(); });
  offer_all(
      {Devices, AddressableDevices, ClientMemories, DeviceMemories, MemoryDevices, LoadedDevices},
      [](Get<List<void*>>& a) {
        static const std::array all = {the_device()};
        a.answer = all;
      });
  offer_all({LookupDevice, LookupAddressableDevice}, [](LookUp& a) {
    if (a.id != 0) throw Failure(Code::InvalidArgument, "Tenon has only device 0");
    a.device = the_device();
  });
}

}  // namespace tenon::pjrt
