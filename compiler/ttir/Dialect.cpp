#include "compiler/ttir/Builder.h"
