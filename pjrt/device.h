// The client, its devices and their memories. They are names, since all is one machine's.
#pragma once

#include <array>
#include <deque>
#include <string>
#include <vector>

namespace tenon::pjrt {

// The first is the default.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host",
                                                                 "unpinned_host"};

struct Device;

// PJRT_Memory.
struct Memory {
  Device* device;
  int kind;
  std::string description;
};

// PJRT_Device and PJRT_DeviceDescription.
struct Device {
  int id;
  std::string description;
  std::vector<Memory*> memories;  // by kind
};

// PJRT_Client.
class Client {
 public:
  explicit Client(int64_t device_count);

  // Throws if there is none.
  Device* device(int64_t id) const;

  std::vector<Device*> devices;
  std::vector<Memory*> memories;

 private:
  std::deque<Device> own_devices_;
  std::deque<Memory> own_memories_;
};

}  // namespace tenon::pjrt
