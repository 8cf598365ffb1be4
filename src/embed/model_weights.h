// An ONNX model or a .pt2 archive carries its weights. These leave them where they lie and offer
// them to the runtime, like any other weights, so that they are read once, straight into their
// packed form.
//
// Each returns what is left of the model, which is what to compile.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tenon/runtime.h"

namespace tenon {

bool carries_weights(std::string_view start);

// Lends `read` the contents of a file. Only the pages that it touches are read.
void skim_model_file(const std::string& path, const std::function<void(std::string_view)>& read);

std::string move_weights_from_file(const std::string& path, tenon_weights& weights);

// The model must outlive the set.
std::string move_weights_from_memory(std::string_view model, const std::string& name,
                                     tenon_weights& weights);

// From the files that a .pt2 archive would hold, which must outlive the set. Without a set, the
// weights stay in the program, as constants.
std::string move_weights_from_parts(
    const std::map<std::string, std::string_view, std::less<>>& files, const std::string& name,
    tenon_weights* weights);

}  // namespace tenon
