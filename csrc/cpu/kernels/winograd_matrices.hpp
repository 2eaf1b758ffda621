// Winograd's minimal filtering gives Side outputs of a filter with 3 taps from Side + 2 products. The inputs and
// the taps are evaluated at that many points and multiplied there, and the outputs are interpolated from those.
#pragma once

#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

template <int Side> struct WinogradMatrices {
  static constexpr int kSpan = Side + 2;

  float inputs[kSpan][kSpan] = {};
  float taps[kSpan][3] = {};
  float outputs[Side][kSpan] = {};

  consteval WinogradMatrices() {
    // The last point is infinity. Larger tiles need points that lose a further digit of float32.
    constexpr double kPoints[] = {0, 1, -1, 0.5, -2, -0.5};
    constexpr int kFinite = kSpan - 1;
    for (int point = 0; point < kSpan; ++point) {
      double polynomial[kSpan] = {1};  // whose roots are the other points
      double value_here = 1;
      for (int other = 0; other < kFinite; ++other) {
        if (other == point) continue;
        for (int power = kFinite; power >= 0; --power) {
          polynomial[power] = (power ? polynomial[power - 1] : 0) - kPoints[other] * polynomial[power];
        }
        if (point < kFinite) value_here *= kPoints[point] - kPoints[other];
      }
      for (int power = 0; power < kSpan; ++power) inputs[point][power] = static_cast<float>(polynomial[power]);
      if (point == kFinite) break;
      double raised = 1;
      for (int power = 0; power < Side; ++power, raised *= kPoints[point]) {
        outputs[power][point] = static_cast<float>(raised);
        if (power < 3) taps[point][power] = static_cast<float>(raised / value_here);
      }
    }
    taps[kFinite][2] = 1;
    outputs[Side - 1][kFinite] = 1;
  }
};

// Once unrolled on a constant row, this leaves no work for its zeros.
template <int Count, class Value> FFE_SHARED F32 combine(const float (&row)[Count], Value value) {
  F32 sum{};
  bool is_first = true;
  FFE_UNROLL
  for (int at = 0; at < Count; ++at) {
    if (row[at] == 0) continue;
    sum = is_first ? value(at) * row[at] : fma(value(at), broadcast(row[at]), sum);
    is_first = false;
  }
  return sum;
}

// Applies a matrix to both axes of a square, which read(y, x) gives and write(y, x, value) takes.
template <int To, int From, class Read, class Write>
FFE_SHARED void transform_square(const float (&matrix)[To][From], Read read, Write write) {
  F32 across[From][To];
  for (int y = 0; y < From; ++y) {
    F32 row[From];
    FFE_UNROLL
    for (int x = 0; x < From; ++x) row[x] = read(y, x);
    FFE_UNROLL
    for (int x = 0; x < To; ++x) across[y][x] = combine(matrix[x], [&](int at) { return row[at]; });
  }
  for (int x = 0; x < To; ++x) {
    FFE_UNROLL
    for (int y = 0; y < To; ++y) write(y, x, combine(matrix[y], [&](int at) { return across[at][x]; }));
  }
}

}  // namespace ffe::FFE_ISA
