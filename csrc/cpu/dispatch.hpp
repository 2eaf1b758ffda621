#pragma once

#include <string>
#include <vector>

namespace ffe {

// Those that this processor runs, the fastest last.
std::vector<std::string> instruction_sets();

// Overrides FASTFACEEVAL_ISA and the default, the fastest.
void use_instruction_set(const std::string& name);

}  // namespace ffe
