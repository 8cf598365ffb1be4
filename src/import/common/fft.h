// Fourier transforms of f32 or f64 along one axis, in O(n log n) at any length, symbolic ones too.
// The axis is first cut or padded with zeros to the length n. Neither direction divides by n.
#pragma once

#include "import/common/complex_math.h"

namespace tenon::importing {

// n is below this, since the squares of positions have to fit in 64 bits.
inline constexpr int64_t kFftLengthLimit = int64_t{1} << 31;

// `parts` are the real ones, and the imaginary ones if there are any.
Complex fft(const Facts& facts, const Exprs& parts, int along, const Dim& n);
Complex ifft(const Facts& facts, const Exprs& parts, int along, const Dim& n);

// A real signal's spectrum is symmetric, and these give and take only its first half.
Dim half_spectrum_size(const Dim& n);
Complex rfft(const Facts& facts, Expr x, int along, const Dim& n);
Expr irfft(const Facts& facts, Complex half, int along, const Dim& n);

}  // namespace tenon::importing
