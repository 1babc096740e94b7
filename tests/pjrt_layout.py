"""`pjrt_layout.py HEADER` compares bindings/pjrt/Abi.h and Extensions.h with XLA's headers.

HEADER is pjrt_c_api.h in TensorFlow's wheel, which has the others beside it. Each member must have
the same offset and size in both, and each constant the same value.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CLANG = ["clang++-22", "-std=c++20", "-fsyntax-only", "-Werror", f"-I{ROOT}", "-xc++", "-"]
OURS = '#include "bindings/pjrt/Extensions.h"\n'
# Tenon allocates these, and gives JAX their sizes.
WHOLE = ["Api", "Api_Version", "Error", "Error_FunctionTable", "Memory", "Memory_FunctionTable"]
WHOLE += ["NamedValue", "LogicalDeviceIds"]


def members(node, *kinds):
    names = [child.get("name") for child in node.get("inner", []) if child["kind"] in kinds]
    return [name for name in names if name not in (None, "unused")]


def facts():
    """Expressions that must have one value in Tenon's declarations and in XLA's."""
    dump = subprocess.check_output([*CLANG, "-Xclang", "-ast-dump=json"], input=OURS, text=True)
    for node in json.loads(dump)["inner"]:
        name = node.get("name", "")
        if name.startswith(("PJRT_", "PLUGIN_")):
            yield from members(node, "EnumConstantDecl")
            for member in members(node, "FieldDecl", "IndirectFieldDecl"):
                yield f"offsetof({name}, {member})"
                yield f"sizeof({name}::{member})"
    yield from (f"sizeof(PJRT_{name})" for name in WHOLE)


def main(header):
    lines = ["#include <cstddef>", "#include <cstdint>", f"namespace tenon {{\n{OURS}}}"]
    lines += ["#undef PJRT_API_MINOR", f'#include "{header}"']
    for extension in "layouts", "shardings", "profiler":
        lines.append(f'#include "{header.parent}/pjrt_c_api_{extension}_extension.h"')
    checked = list(facts())
    for fact in checked:
        ours = re.sub("PJRT_|PLUGIN_", r"tenon::\g<0>", fact, count=1)
        lines.append(f"static_assert(size_t({ours}) == size_t({fact}));")
    include = f"-I{header.parents[3]}"
    if subprocess.run([*CLANG, include], input="\n".join(lines), text=True).returncode != 0:
        sys.exit(1)
    print(f"{len(checked)} offsets, sizes and constants agree")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
