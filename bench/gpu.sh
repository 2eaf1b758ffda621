#!/usr/bin/env bash
# Builds, tests and benchmarks on a machine with a GPU. It needs no network: Python must already have
# scikit-build-core, pybind11, CMake, NumPy, scikit-learn, pytest, pytest-benchmark, torch, torchvision, CuPy,
# SciPy, Pillow, Jinja2, webencodings, onnx, onnxruntime and OpenCV.
#
#   bench/gpu.sh [test] [bench] [sanitize] [turing]      (default: all four)
set -euo pipefail
cd "$(dirname "$0")/.."
steps=${*:-test bench sanitize turing}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export FASTFACEEVAL_REQUIRE_GPU=1 FASTFACEEVAL_CUDA=ON PYTHONUNBUFFERED=1

build() { # architectures, folder
  CUDAARCHS=$1 python3 -m pip install --quiet --no-index --no-deps --no-build-isolation --target "$work/$2" .
}
run_tests() { python3 -m pytest -q --tb=short -p no:cacheprovider "$@"; }

if [[ $steps == *turing* ]]; then build 75-virtual turing & fi
build native current
wait
export PYTHONPATH=$work/current
python3 -m fastfaceeval info

for step in $steps; do
  echo "== $step (at $SECONDS s)"
  case $step in
    test) run_tests -m gpu ;;
    bench) run_tests bench/test_gpu_speed.py --benchmark-quiet --benchmark-columns=median ;;
    sanitize)
      # The tests that provoke CUDA errors on purpose, and the large ones, stay out.
      for tool in memcheck racecheck initcheck synccheck; do
        compute-sanitizer --tool $tool --error-exitcode 1 python3 -m pytest -q -p no:cacheprovider \
          --ignore tests/metrics/test_gpu.py --ignore tests/models/test_runtimes.py \
          -m gpu -k "not out_of_memory and not missing_gpu and not ctrl_c" >"$work/$tool" 2>&1 &
      done
      failed=0
      for job in $(jobs -p); do wait "$job" || failed=1; done
      tail -n $((failed ? 30 : 2)) "$work"/*check
      ((!failed))
      ;;
    # The sm_75 instructions, compiled from PTX for whatever card this is.
    turing) PYTHONPATH=$work/turing run_tests -m gpu -k "search and not 24" ;;
    *) echo "unknown step: $step" >&2 && exit 2 ;;
  esac
done
echo "== done (at $SECONDS s)"
