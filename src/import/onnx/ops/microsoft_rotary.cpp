#include "import/onnx/ops/microsoft_rotary.h"

#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Rows of input `table`, which has the shape of input `cosines`.
Expr angles_at(const Node& node, size_t table, size_t cosines, Expr positions) {
  const Expr all =
      look_up_rows(node, node.input_of_shape(table, node.input(cosines, 2).shape()), positions);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  if (turned <= 0) return all;
  node.require_at_most(turned / 2, all.size(2), "turns {0} pairs, and has angles for {1}");
  return slice(all, 2, 0, turned / 2);
}

// Applies `turn` to the heads of the first input, which may be merged.
Expr with_split_heads(const Node& node, const std::function<Expr(Expr)>& turn) {
  if (node.input(0).rank() != 3) return turn(node.input(0, 4));
  const Expr x = node.input(0);
  const Dim heads = node.integer("num_heads", 0) != 0
                        ? node.positive("num_heads")
                        : node.divide(x.size(2), 2 * node.input(2, 2).size(1), "features");
  return merge_heads(turn(split_heads(node, x, heads)));
}

// ONNX Runtime ignores its scale.
Exprs microsoft_rotary_embedding(Node& node) {
  return {with_split_heads(node, [&](Expr x) {
    const Expr given = node.indices(1).to(kI64);
    const Expr positions =
        given.rank() == 2 ? given
                          : iota(node.builder, {1, x.size(2)}, axis(1)) + node.scalar(1).to(kI64);
    return rotate_to(node, x, positions, 2, node.flag("interleaved"));
  })};
}

// A token has a time, a row and a column, and each pair of features turns by one of the three.
Exprs multimodal_rotary_embedding(Node& node) {
  static_cast<void>(node.attribute("mrope_section"));
  const Dims sections = node.integers("mrope_section", 3, 0);
  const bool alternates = node.flag("mrope_layout");
  return {with_split_heads(node, [&](Expr x) {
    const Expr positions = node.conform(node.indices(1), {3, x.size(0), x.size(2)});
    const auto angles = [&](size_t table) {
      Expr chosen = angles_at(node, table, 2, index_along(positions, 0, 0));
      node.require_equal(sections[0] + sections[1] + sections[2], chosen.size(2),
                         "has sections of {0} pairs in all, and turns {1}");
      const Expr pair = iota(node.builder, chosen.shape(), axis(2));
      for (const int i : {1, 2}) {
        const Expr is_its = alternates ? (pair % 3 == i) & (pair < number(pair, 3 * sections[i]))
                                       : pair >= number(pair, sections[0] + (i - 1) * sections[1]);
        chosen = select(is_its, angles_at(node, table, 2, index_along(positions, 0, i)), chosen);
      }
      return chosen * node.real("scale", 1);
    };
    const Expr cosines = angles(2), sines = angles(3);
    return rotate(node, x, cosines, sines, node.flag("interleaved"));
  })};
}

constexpr OpDefinition kMicrosoftRotaryOps[] = {
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding, 4,
     "interleaved is_packed_batching mrope_layout mrope_section num_heads rotary_embedding_dim "
     "scale",
     OpDefinition::WidenedFloats},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, 4,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
     OpDefinition::WidenedFloats},
};

}  // namespace

Expr rotate_to(const Node& node, Expr x, Expr positions, size_t cosines, bool is_interleaved) {
  const Expr cosine = angles_at(node, cosines, cosines, positions);
  return rotate(node, x, cosine, angles_at(node, cosines + 1, cosines, positions), is_interleaved);
}

OpFamily microsoft_rotary_ops() { return kMicrosoftRotaryOps; }

}  // namespace tenon::onnx
