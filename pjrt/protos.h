// The few protocol buffers of XLA's that cross the PJRT interface.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace tenon::pjrt {

// The DeviceAssignmentProto within a CompileOptionsProto. It is empty if there is none.
std::string find_assignment(std::string_view compile_options);

// The id of each rank's device. Rank r * partitions + p is partition p of replica r.
std::vector<int64_t> assigned_devices(std::string_view assignment);

// An OpSharding.
std::string encode_sharding(const std::optional<graph::Sharding>& sharding);

}  // namespace tenon::pjrt
