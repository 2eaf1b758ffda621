#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

namespace ffe {

// Python sees these as the exceptions of the same names in fastfaceeval.errors.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct DeviceMemoryError : DeviceError {
  using DeviceError::DeviceError;
};

template <class... Parts> std::string join(const Parts&... parts) {
  std::string text;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

template <class... Parts> [[noreturn]] void refuse(const Parts&... parts) { throw InputError(join(parts...)); }

template <class... Parts> void require(bool holds, const Parts&... parts) {
  if (!holds) refuse(parts...);
}

}  // namespace ffe
