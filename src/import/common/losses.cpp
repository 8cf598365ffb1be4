#include "import/common/losses.h"

#include "import/common/creation.h"
#include "import/common/indexing.h"

namespace tenon::importing {

Expr Labels::weights(ElementType element) const {
  return select(is_ignored, 0,
                class_weights ? gather(*class_weights, {0}, 0, classes).to(element)
                              : full(classes.builder(), classes.shape(), 1, element));
}

Expr Labels::negative_likelihoods(Expr scores) const {
  const Axes others = other_axes(scores.rank(), {1});
  IndexMap source(scores.rank());
  place(source, others, identity_map(others.size()));
  return select(is_ignored, 0, -gather(scores, source, 1, classes) * weights(scores.element()));
}

}  // namespace tenon::importing
