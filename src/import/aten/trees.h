// The names of a program's arguments and results, from the Python containers that they came in.
// Keys are joined with underscores: "batch_ids" is batch["ids"], and "states_0" is states[0].
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace tenon::aten::syntax {

// Each gives a name for every leaf, or none at all, from the JSON of a graph module.
std::vector<std::string> argument_names(const nlohmann::json& module);
std::vector<std::string> result_names(const nlohmann::json& module);

}  // namespace tenon::aten::syntax
