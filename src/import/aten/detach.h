// Takes the weights out of a saved program, so that the compiler never holds them and the packer
// can stream them from where they lie.
#pragma once

#include "import/aten/archive.h"
#include "import/aten/stored_tensors.h"
#include "import/aten/translator.h"

namespace tenon::aten {

// Takes charge of a weight, and returns the name under which it will be found; or declines.
using WeightKeeper = std::function<std::optional<std::string>(
    const std::string& name, const StoredForm& form, std::string_view bytes)>;

// Returns a program that refers to no file. It names the weights that were kept, and holds its
// other tensors: the small ones, and those that it updates.
std::string detach_weights(const Files& files, const OpTable& ops, const WeightKeeper& keep = {});

}  // namespace tenon::aten
