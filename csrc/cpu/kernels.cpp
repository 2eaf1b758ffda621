// Compiled once for each instruction set, with FFE_ISA as its name.
#include "cpu/kernels.hpp"

#include "cpu/kernels/boxes.hpp"
#include "cpu/kernels/checksum.hpp"
#include "cpu/kernels/draws.hpp"
#include "cpu/kernels/lists.hpp"
#include "cpu/kernels/pixels.hpp"
#include "cpu/kernels/products.hpp"
#include "cpu/kernels/scores.hpp"
#include "cpu/kernels/screen.hpp"
#include "cpu/kernels/sketch.hpp"
#include "cpu/kernels/text.hpp"
#include "cpu/kernels/vectors.hpp"
#include "cpu/kernels/winograd.hpp"

namespace ffe::FFE_ISA {

extern const Kernels kKernels{
    .name = FFE_ISA_NAME,
    .convert = convert,
    .sum_squares = sum_squares,
    .plainly_usable = plainly_usable,
    .add = add,
    .accumulate = accumulate,
    .squared_distance = squared_distance,
    .widen = widen_floats,
    .pairwise_squares = pairwise_squares,
    .divide = divide,
    .subtract = subtract,
    .crc_remainder = crc_remainder,
    .pair_dots = pair_dots,
    .strip_dots = strip_dots,
    .sketch_columns = sketch_columns,
    .select = select,
    .listed_dots = listed_dots,
    .number_words = number_words,
    .find_delimiters = find_delimiters,
    .count_bytes = count_bytes,
    .parse_digits = parse_digits,
    .warp_row = warp_row,
    .scale_row = scale_row,
    .convolve = convolve,
    .sum_weights = sum_weights,
    .screen = kScreenKernels,
    .float32 = {split<float>, sift<float>, pick<float>, iou_row<float>, best_of_rows<float>},
    .float64 = {split<double>, sift<double>, pick<double>, iou_row<double>, best_of_rows<double>},
    .int32 = {mark_pairs<int32_t>, gather_scores<int32_t>},
    .int64 = {mark_pairs<int64_t>, gather_scores<int64_t>},
};

}  // namespace ffe::FFE_ISA
