// Brings rows from the host to the device, beside whatever kernels are running.
#pragma once

#include <future>

#include "core/run.hpp"
#include "core/views.hpp"

namespace ffe {

// Copies the listed rows, or with no list the first `count`, back to back. The future waits when it is destroyed.
std::shared_future<void> start_upload(const Run& run, const Matrix& source, const int32_t* rows, int64_t count,
                                      char* target);

}  // namespace ffe
