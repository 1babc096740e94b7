// The main function of each command. They are in the compiler's library, which Python and JAX load
// too, so a command registers its LLVM options inside its function and never in a global variable.
#pragma once

namespace tenon {

int tenonMain(int argc, char **argv);
int optMain(int argc, char **argv);
int translateMain(int argc, char **argv);

} // namespace tenon
