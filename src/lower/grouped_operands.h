// Where the groups of a Dot's quantized operands lie.
#pragma once

#include "lower/group_microkernel.h"
#include "lower/matmul_operands.h"

namespace tenon::lower {

// The word that holds an element of a tensor that Tenon has quantized.
Address group_at(Kernel& k, const MatmulOperands::Place& element);

// Of a right operand that is quantized or coded, from this group and this column on.
GroupedPanels grouped_panels(Kernel& k, const MatmulOperands& operands, const Dim& batch,
                             const Dim& first_group, const Dim& first_column);

}  // namespace tenon::lower
