#pragma once

#include <string>

namespace ffe {

// Throws DeviceError, with CUDA's own reason, if this GPU cannot be used.
std::string gpu_name(int gpu);

}  // namespace ffe
