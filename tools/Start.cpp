// The whole executable of each command. The build says which function TENON_MAIN is.
#include "tools/Mains.h"

int main(int argc, char **argv) { return tenon::TENON_MAIN(argc, argv); }
