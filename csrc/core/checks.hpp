// Refusals that both back ends make in the same words.
#pragma once

#include "core/errors.hpp"
#include "core/score.hpp"

namespace ffe {

[[noreturn]] inline void refuse_vector(const std::string& name, int64_t row, double sum_squares) {
  const char* cause = !std::isfinite(sum_squares) ? "holds NaN or infinity"
                      : sum_squares == 0          ? "is all zeros, so it has no direction"
                                                  : "has a length outside 1e-15 to 1e15";
  refuse(name, ": row ", row, " (counting from 0) ", cause);
}

[[noreturn]] inline void refuse_pair(int64_t pair, int64_t rows) {
  refuse("pair ", pair, " names a row outside 0 to ", rows - 1);
}

[[noreturn]] inline void refuse_score(int64_t index) {
  refuse("score ", index, " (counting from 0) is NaN or infinite");
}

[[noreturn]] inline void refuse_label(int64_t index) {
  refuse("label ", index, " (counting from 0) is not 1 (genuine), 0 or -1 (impostor)");
}

[[noreturn]] inline void refuse_box(const char* name, int64_t index) {
  refuse(name, ": box ", index, " (counting from 0) holds NaN or a coordinate beyond 1e15");
}

template <class T> FFE_SHARED bool usable_score(T score) { return score - score == 0; }
FFE_SHARED bool usable_label(std::int8_t label) { return static_cast<uint8_t>(label + 1) <= 2; }

}  // namespace ffe
