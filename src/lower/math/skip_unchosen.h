// Puts the costly work that feeds only one side of a Select on a branch, which a vector takes if
// any of its lanes chooses that side. Special functions are full of such sides.
// Needs: math functions are not yet expanded, so that their costs are known. Changes no result.
#pragma once

#include "loops/loops.h"

namespace tenon::lower {

void skip_unchosen(loops::Function& function);

}  // namespace tenon::lower
