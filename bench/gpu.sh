#!/usr/bin/env bash
# Builds, tests and benchmarks on a machine with a GPU. It needs no network: Python must already have
# scikit-build-core, pybind11, CMake, this project's dependencies, scikit-learn, scikit-image, pytest, pytest-benchmark,
# pytest-xdist, torch, torchvision, CuPy, onnx, onnxruntime-gpu and OpenCV.
#
#   bench/gpu.sh [test] [inference] [search] [older] [sanitize]
#
# The default is all five, with the most important evidence first. Each step has ten minutes, and a failure stops no other.
set -uo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export FASTFACEEVAL_REQUIRE_GPU=1 FASTFACEEVAL_CUDA=ON PYTHONUNBUFFERED=1

build() { # architectures
  CUDAARCHS=$1 python3 -m pip install --quiet --no-index --no-deps --no-build-isolation --target "$work/$1" .
}
with_build() { PYTHONPATH=$work/$1${PYTHONPATH:+:$PYTHONPATH} "${@:2}"; }
pytest=(python3 -m pytest -q --tb=short -p no:cacheprovider)
run_tests() { with_build "$1" timeout 600 "${pytest[@]}" "${@:2}"; }
run_bench() { run_tests native --benchmark-quiet --benchmark-columns=median "$@"; }

step_test() { run_tests native -m gpu --numprocesses 8; }
step_inference() { run_bench bench/test_gpu_inference.py; }
step_search() { run_bench bench/test_gpu_speed.py; }

# Turing's and Volta's instructions, compiled from PTX for whatever card this is, in their shared memory.
step_older() {
  for generation in 75:64 70:96; do
    local architecture=${generation%:*}
    nvcc --list-gpu-arch | grep -qx "compute_$architecture" || { echo "this nvcc has no sm_$architecture" && continue; }
    build "$architecture-virtual" || return
    FASTFACEEVAL_TEST_SHARED_KB=${generation#*:} run_tests "$architecture-virtual" -m gpu --numprocesses 8 \
      tests/metrics/test_{search,devices}.py || return
  done
}

# The tests that provoke CUDA errors on purpose, the large ones, and those of other runtimes stay out.
step_sanitize() {
  local failed=0 jobs=()
  for tool in memcheck racecheck initcheck synccheck; do
    with_build native timeout 600 compute-sanitizer --tool $tool --error-exitcode 1 "${pytest[@]}" \
      tests/metrics --ignore tests/metrics/test_gpu.py \
      -m gpu -k "not out_of_memory and not missing_gpu and not ctrl_c" >"$work/$tool" 2>&1 &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  tail -n $((failed ? 30 : 2)) "$work"/*check
  return $failed
}

steps=${*:-test inference search older sanitize}
for step in $steps; do
  declare -F "step_$step" >/dev/null || { echo "unknown step: $step" >&2 && exit 2; }
done
build native && with_build native python3 -m fastfaceeval info || exit
failures=
for step in $steps; do
  echo "== $step (at $SECONDS s)"
  "step_$step" || failures+=" $step"
done
echo "== done (at $SECONDS s)${failures:+; these failed:$failures}"
[[ -z $failures ]]
