#include "cpu/dispatch.hpp"

#include <cstdlib>

#if __has_include(<sys/auxv.h>)
#include <sys/auxv.h>
#endif

#include "core/backend.hpp"
#include "core/errors.hpp"
#include "cpu/kernels.hpp"

namespace ffe {

// clang-format off
namespace scalar { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

namespace {

std::atomic<const Kernels*> chosen{nullptr};

std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> sets{&scalar::kKernels};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2") ||
      !__builtin_cpu_supports("pclmul")) {
    return sets;
  }
  sets.push_back(&avx2::kKernels);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni")) {
    sets.push_back(&avx512::kKernels);
  }
#elif defined(__aarch64__)
  sets.push_back(&neon::kKernels);
#ifdef HWCAP_ASIMDDP
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) sets.push_back(&neon_dot::kKernels);
#endif
#endif
  return sets;
}

}  // namespace

const bool kReadsDeviceMemory = false;

GpuScope::GpuScope(int) {}
GpuScope::~GpuScope() = default;

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels* set : runnable()) names.emplace_back(set->name);
  return names;
}

void use_instruction_set(const std::string& name) {
  std::string names;
  for (const Kernels* set : runnable()) {
    if (name == set->name) return chosen.store(set);
    names += join(names.empty() ? "" : ", ", set->name);
  }
  refuse("FASTFACEEVAL_ISA is '", name, "', but this processor runs only: ", names);
}

const Kernels& kernels() {
  if (!chosen) {
    const char* forced = std::getenv("FASTFACEEVAL_ISA");
    use_instruction_set(forced && *forced ? forced : runnable().back()->name);
  }
  return *chosen;
}

}  // namespace ffe
