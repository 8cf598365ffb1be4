#include "export/numerical.h"

#include <array>

#include "support/diagnostics.h"

namespace tenon::exporter {

Ssa write_fourier(MlirText& out, const graph::Fourier& fourier, const Ssas& x,
                  const TensorType& result) {
  using enum graph::Fourier::Kind;
  constexpr std::array kNames = {"FFT", "IFFT", "RFFT", "IRFFT"};
  const auto swapped = [&](const Ssa& z) {
    return out.op("transpose", {z}, TensorType{z.element, {z.shape[0], z.shape[2], z.shape[1]}},
                  "permutation = array<i64: 0, 2, 1>");
  };
  const ElementType real = result.element, complex = real == kF32 ? kComplex64 : kComplex128;
  const int64_t n = x.back().shape[0];
  const Ssa signal = fourier.kind == FromReal
                         ? x[0]
                         : out.op("complex", {x[0], x[1]}, TensorType{complex, x[0].shape});
  const TensorType rows = {fourier.kind == ToReal ? real : complex,
                           {result.shape[0], result.shape[2], result.shape[1]}};
  Ssa made =
      swapped(out.op("fft", {swapped(signal)}, rows,
                     fmt::format("fft_type = #stablehlo<fft_type {}>, fft_length = array<i64: {}>",
                                 kNames[fourier.kind], n)));
  if (fourier.kind != ToReal) {
    const auto part = [&](std::string_view name) {
      return out.reshape(out.op(name, {made}, TensorType{real, made.shape}), join(made.shape, {1}));
    };
    made = out.op("concatenate", {part("real"), part("imag")}, result, "dimension = 3 : i64");
  }
  if (fourier.kind == Forward || fourier.kind == FromReal) return made;
  return out.binary("multiply", made, out.splat(Scalar::from_int(real, n), made.shape));
}

// The importer reads only the factor's triangle, and no fault.
Ssas write_linear_algebra(MlirText& out, const graph::LinearAlgebra& algebra, const Ssas& x) {
  const std::string lower = fmt::format("lower = {}", !algebra.is_upper);
  if (algebra.routine == graph::LinearAlgebra::Cholesky)
    return {out.op("cholesky", x, TensorType(x[0]), lower), out.splat({kI32}, {x[0].shape[0]})};
  TENON_ASSERT(algebra.routine == graph::LinearAlgebra::Solve);
  return {out.op("triangular_solve", x, TensorType(x[1]),
                 fmt::format("left_side = true, {}, unit_diagonal = {}, transpose_a = "
                             "#stablehlo<transpose NO_TRANSPOSE>",
                             lower, algebra.is_unit))};
}

}  // namespace tenon::exporter
