"""Random StableHLO whose results the numerics contract fixes to the bit."""

from math import prod

import numpy as np

from elements import TYPES, literal
from graph import Generator, Node, array, at_least, kind, type_text
from references import SPECIAL_FUNCTIONS, TABLE, TRANSCENDENTAL

# The rows whose result has their operands' type, or is a bool.
ROWS = {
    name: row
    for name, row in TABLE.items()
    if "source" in row and (row.get("result", "bool") == "bool" or name == "abs")
}
INEXACT_OPS = [name for name in ROWS if name in TRANSCENDENTAL]
EXACT_OPS = [name for name in ROWS if name not in {*TRANSCENDENTAL, *SPECIAL_FUNCTIONS}]
WIDE_FLOATS = ("f32", "f64", "f16", "bf16")


def region(element, *lines, count=2):
    scalar = type_text((), element)
    arguments = ", ".join(f"$_{name}: {scalar}" for name in "abcd"[:count])
    return f"({{ ^bb0({arguments}): {' '.join(lines).replace('SCALAR', scalar)} }})"


def combiner(name, element):
    lines = f"$_r = stablehlo.{name} $_a, $_b : SCALAR", "stablehlo.return $_r : SCALAR"
    return region(element, *lines)


def positions(size, window, stride):
    return at_least((size - window) // stride + 1, 0)


class StableHLO(Generator):
    dialect = "stablehlo"
    elements = ("f32",) * 8 + ("i32", "bf16", "i8") * 2 + WIDE_FLOATS + ("i1", "i16", "i64", "i4")
    elements += ("ui8", "ui16", "ui32", "ui64", "f8E4M3FN", "f8E5M2")
    ranks = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4)
    sizes = (0, *(1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 64, 65) * 3)

    def constant(self, value, shape, element):
        value = literal(np.asarray(value).astype(TYPES[element]))
        dense = f"value = dense<{value}> : {type_text(shape, element)}"
        return self.op("constant", [], shape, element, dense)

    def spread(self, shape, element):
        """An operand of that shape, which may be a smaller one broadcast."""
        if self.chance(0.5):
            return self.partner(shape, element)
        dims = [dim for dim in range(len(shape)) if self.chance(0.5)]
        x = self.partner(tuple(self.pick([1, shape[dim], shape[dim]]) for dim in dims), element)
        return self.op(
            "broadcast_in_dim", [x], shape, element, f"broadcast_dimensions = {array(dims)}"
        )

    def tame(self, x):
        """`x` as something that sums exactly."""
        if kind(x.element) != "f":
            return x
        bounds = [self.constant(bound, (), x.element) for bound in (-3, 3)]
        return self.like("floor", self.op("clamp", [bounds[0], x, bounds[1]], x.shape, x.element))

    def elementwise(self, x, family, *others):
        name = self.pick(EXACT_OPS * 6 + INEXACT_OPS)
        row, ulps = ROWS[name], 6 * (name in INEXACT_OPS)
        if not row["family"].startswith(family) or kind(x.element) not in row["types"]:
            return None
        if (ulps and x.element not in WIDE_FLOATS) or (name, kind(x.element)) in UNDEFINED:
            return None
        element = "i1" if row.get("result") == "bool" else x.element
        operands = [x, *others][:: self.pick([1, -1])]
        return self.op(row["source"], operands, x.shape, element, ulps=ulps)

    def add_unary(self, x):
        return self.elementwise(x, "unary")

    def add_binary(self, x):
        return self.elementwise(x, "binary", self.spread(x.shape, x.element))

    def add_compare(self, x):
        direction = self.pick(["EQ", "NE", "LT", "LE", "GT", "GE"])
        attribute = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
        return self.op("compare", [x, self.spread(x.shape, x.element)], x.shape, "i1", attribute)

    def add_select(self, x):
        operands = [
            self.add_compare(x),
            *[x, self.spread(x.shape, x.element)][:: self.pick([1, -1])],
        ]
        return self.op("select", operands, x.shape, x.element)

    def add_clamp(self, x):
        low, high = (self.partner(self.pick([(), x.shape]), x.element) for _ in range(2))
        return self.op("clamp", [low, x, high], x.shape, x.element)

    def add_convert(self, x):
        return self.op("convert", [x], x.shape, self.pick(self.elements))

    def add_bitcast(self, x):
        # Not from a float, which would show a NaN's payload.
        to = {"i32": "f32", "ui32": "i32", "i16": "bf16", "ui16": "f16", "i64": "f64"}.get(
            x.element
        )
        return to and self.op("bitcast_convert", [x], x.shape, to)

    def add_iota(self, x):
        if x.rank == 0 or kind(x.element) == "b":
            return None
        along = f"iota_dimension = {self.between(0, x.rank - 1)}"
        return self.like("add", x, self.op("iota", [], x.shape, x.element, along))

    def add_reshape(self, x):
        return self.op("reshape", [x], self.reshaped(x.shape, self.between(1, 4)), x.element)

    def add_transpose(self, x):
        order = self.rng.permutation(x.rank).tolist()
        shape = [x.shape[dim] for dim in order]
        return self.op("transpose", [x], shape, x.element, f"permutation = {array(order)}")

    def add_broadcast(self, x):
        dims = self.rng.permutation(x.rank + 1).tolist()
        shape = [0] * len(dims)
        for dim, size in zip(dims, [*x.shape, 1], strict=True):
            shape[dim] = self.pick(self.sizes[:15]) if size == 1 else size
        attribute = f"broadcast_dimensions = {array(dims[:-1])}"
        return self.op("broadcast_in_dim", [x], shape, x.element, attribute)

    def add_reverse(self, x):
        dims = [dim for dim in range(x.rank) if self.chance(0.5)]
        return self.like("reverse", x, attributes=f"dimensions = {array(dims)}")

    def add_slice(self, x):
        starts = [self.between(0, size // 2) * self.chance(0.5) for size in x.shape]
        limits = [size - self.between(0, size // 2) * self.chance(0.5) for size in x.shape]
        strides = [self.pick([1, 1, 2, 3]) for _ in x.shape]
        shape = [len(range(*each)) for each in zip(starts, limits, strides, strict=True)]
        lists = f"start_indices = {array(starts)}, limit_indices = {array(limits)}"
        return self.op("slice", [x], shape, x.element, f"{lists}, strides = {array(strides)}")

    def add_pad(self, x):
        low, high = ([self.pick([0, 0, 1, 2, 5, -1]) for _ in x.shape] for _ in range(2))
        inner = [self.pick([0, 0, 0, 1, 2]) for _ in x.shape]
        shape = [
            a + b + n + at_least(n - 1, 0) * i
            for a, b, i, n in zip(low, high, inner, x.shape, strict=True)
        ]
        if min(shape, default=0) < 0:
            return None
        lists = f"edge_padding_low = {array(low)}, edge_padding_high = {array(high)}"
        lists += f", interior_padding = {array(inner)}"
        return self.op("pad", [x, self.partner((), x.element)], shape, x.element, lists)

    def add_concatenate(self, x):
        if x.rank == 0:
            return None
        dim = self.between(0, x.rank - 1)

        def resized(size):
            return (*x.shape[:dim], size, *x.shape[dim + 1 :])

        sizes = [self.pick([x.shape[dim], *self.sizes[:12]]) for _ in range(self.between(1, 3))]
        parts = [self.partner(resized(size), x.element) for size in sizes]
        parts.insert(self.between(0, len(parts)), x)
        shape = resized(x.shape[dim] + sum(sizes))
        return self.op("concatenate", parts, shape, x.element, f"dimension = {dim}")

    def indices(self, shape, limit):
        return self.argument(shape, "i32", self.rng.integers(-2, limit + 2, shape))

    def add_dynamic_slice(self, x):
        shape = [self.between(min(size, 1), size) for size in x.shape]
        starts = [self.indices((), size) for size in x.shape]
        if self.chance(0.5):
            return self.like(
                "dynamic_update_slice", x, self.partner(tuple(shape), x.element), *starts
            )
        return self.op(
            "dynamic_slice", [x, *starts], shape, x.element, f"slice_sizes = {array(shape)}"
        )

    def gather(self, x, rows, shape, numbers, sizes):
        text = f"{numbers}, slice_sizes = {array(sizes)}"
        return self.op("gather", [x, rows], shape, x.element, text)

    def add_gather_or_scatter(self, x):
        if prod(x.shape) == 0 or x.rank == 0:
            return None
        dim, count = self.between(0, x.rank - 1), self.pick(self.sizes)
        rows, others = (
            self.indices((count, 1), x.shape[dim]),
            [d for d in range(x.rank) if d != dim],
        )
        shape = (*x.shape[:dim], count, *x.shape[dim + 1 :])
        if self.chance(0.5):
            numbers = (
                f"offset_dims = {others}, collapsed_slice_dims = [{dim}], start_index_map = [{dim}]"
            )
            text = f"dimension_numbers = #stablehlo.gather<{numbers}, index_vector_dim = 1>"
            return self.gather(x, rows, shape, text, [*x.shape[:dim], 1, *x.shape[dim + 1 :]])
        numbers = f"update_window_dims = {others}, inserted_window_dims = [{dim}]"
        numbers += f", scatter_dims_to_operand_dims = [{dim}], index_vector_dim = 1"
        text = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
        body = combiner(self.pick(["add", "maximum", "multiply"]), x.element)
        updates = self.partner(shape, x.element)
        return self.like("scatter", x, rows, updates, attributes=text, regions=body)

    def folding(self, x):
        """The operands and the region of a reduction whose order does not matter."""
        names = ["maximum", "minimum"] + ["add"] * 2 * (not x.element.startswith("f8"))
        name = self.pick(names + ["multiply", "xor", "and"] * (kind(x.element) != "f"))
        if name == "add":
            return [self.tame(x), self.constant(0, (), x.element)], combiner(name, x.element)
        return [x, self.partner((), x.element)], combiner(name, x.element)

    def add_reduce(self, x):
        dims = [dim for dim in range(x.rank) if self.chance(0.5)]
        shape = [size for dim, size in enumerate(x.shape) if dim not in dims]
        operands, body = self.folding(x)
        return self.op("reduce", operands, shape, x.element, f"dimensions = {array(dims)}", body)

    def add_normalize(self, x):
        """A row's reduction that comes back to the row, as in a softmax."""
        if x.rank == 0 or kind(x.element) == "b":
            return None
        operands, body = self.folding(x)
        total = self.op(
            "reduce", operands, x.shape[:-1], x.element, f"dimensions = {array([x.rank - 1])}", body
        )
        dims = f"broadcast_dimensions = {array(range(x.rank - 1))}"
        return self.like(
            "subtract", x, self.op("broadcast_in_dim", [total], x.shape, x.element, dims)
        )

    def add_reduce_window(self, x):
        if x.rank == 0:
            return None
        window, stride, dilation = ([self.pick([1, 1, 1, 2, 3]) for _ in x.shape] for _ in range(3))
        padding = [[self.pick([0, 0, 1]), self.pick([0, 0, 2])] for _ in x.shape]
        shape = [
            positions(size + sum(pad), (w - 1) * d + 1, s)
            for size, pad, w, d, s in zip(x.shape, padding, window, dilation, stride, strict=True)
        ]
        text = f"window_dimensions = {array(window)}, window_strides = {array(stride)}, "
        text += f"window_dilations = {array(dilation)}, "
        text += f"padding = dense<{padding}> : tensor<{x.rank}x2xi64>"
        operands, body = self.folding(x)
        return self.op("reduce_window", operands, shape, x.element, text, body)

    def product_type(self, x):
        return self.pick(
            [
                x.element,
                {"i8": "i32", "ui8": "i32", "bf16": "f32", "f16": "f32"}.get(x.element, x.element),
            ]
        )

    def add_dot(self, x):
        if x.element.startswith("f8"):
            return None
        dims = self.rng.permutation(x.rank).tolist()
        batches, depth = self.pick([0, 0, 1]), self.pick([1, 1, 1, 1, 0, 2])
        batch, contract = dims[:batches], dims[batches : batches + depth]
        sizes = [*(x.shape[dim] for dim in batch + contract), self.size()]
        order = self.rng.permutation(len(sizes)).tolist()
        other = self.summand([sizes[i] for i in order], x.element)
        places = [order.index(i) for i in range(len(sizes) - 1)]
        free = [size for dim, size in enumerate(x.shape) if dim not in batch + contract]
        sides = [
            (self.tame(x), batch, contract, free),
            (other, places[: len(batch)], places[len(batch) :], sizes[-1:]),
        ]
        lhs, rhs = sides[:: self.pick([1, 1, -1])]
        text = f"lhs_batching_dimensions = {lhs[1]}, rhs_batching_dimensions = {rhs[1]}, "
        text += f"lhs_contracting_dimensions = {lhs[2]}, rhs_contracting_dimensions = {rhs[2]}"
        shape = [*sizes[: len(batch)], *lhs[3], *rhs[3]]
        return self.op(
            "dot_general",
            [lhs[0], rhs[0]],
            shape,
            self.product_type(x),
            f"dot_dimension_numbers = #stablehlo.dot<{text}>",
        )

    add_another_dot = add_dot

    def add_convolution(self, x):
        if x.rank not in (3, 4) or x.element.startswith("f8") or prod(x.shape) == 0:
            return None
        spatial = [str(dim) for dim in range(x.rank - 2)]
        layout = self.pick([["b", *spatial, "f"], ["b", "f", *spatial]])
        sizes = dict(zip(layout, x.shape, strict=True))
        groups = self.pick([1, 1, sizes["f"], *(n for n in (2, 3) if sizes["f"] % n == 0)])
        window, stride, dilation, spread = (
            [self.pick(choices) for _ in spatial]
            for choices in ([1, 2, 3, 3, 5], [1, 1, 2], [1, 1, 2], [1, 1, 1, 2])
        )
        padding = [[self.between(0, 2), self.between(-1, 2)] for _ in spatial]
        outputs = groups * self.pick([1, 1, 2] if groups > 3 else [1, 3, 8, 17, 32, 70])
        kernel = self.summand([*window, sizes["f"] // groups, outputs], x.element)
        for dim, name in enumerate(spatial):
            size = (sizes[name] - 1) * spread[dim] + 1 + sum(padding[dim])
            sizes[name] = positions(size, (window[dim] - 1) * dilation[dim] + 1, stride[dim])
        shape = [(sizes | {"f": outputs})[name] for name in layout]
        image, taps = f"[{', '.join(layout)}]", f"[{', '.join(spatial)}, i, o]"
        text = (
            f"dimension_numbers = #stablehlo.conv<{image}x{taps}->{image}>, batch_group_count = 1, "
        )
        text += f"feature_group_count = {groups}, window_strides = {array(stride)}, "
        text += f"lhs_dilation = {array(spread)}, rhs_dilation = {array(dilation)}, "
        text += f"padding = dense<{padding}> : tensor<{len(spatial)}x2xi64>"
        return self.op("convolution", [self.tame(x), kernel], shape, self.product_type(x), text)

    def add_sort(self, x):
        if x.rank == 0 or kind(x.element) == "f":
            return None
        compare = "$_r = stablehlo.compare GT, $_a, $_b : (SCALAR, SCALAR) -> tensor<i1>"
        body = region(x.element, compare, "stablehlo.return $_r : tensor<i1>")
        return self.like(
            "sort", x, attributes=f"dimension = {self.between(0, x.rank - 1)}", regions=body
        )

    def updates(self, x):
        """Ways to make `$_next` from `$_a` and `$_b`, which have the type of `x`."""
        names = self.pick(["add", "maximum", "multiply"]), self.pick(["$_a", "$_b", "$0"])
        flip = f"$_flipped = stablehlo.reverse $_a, dims = {list(range(x.rank))[:1]} : {x.type}"
        first = self.pick(["$_a", "$_flipped"])
        return f"{flip} $_next = stablehlo.{names[0]} {first}, {names[1]} : {x.type}"

    def add_while(self, x):
        count = self.constant(self.between(0, 3), (), "i32")
        carried = ", ".join(self.pick(["$_next", "$_next", "$_a", "$_b", "$0"]) for _ in range(2))
        types = f"{x.type}, {x.type}, tensor<i32>"
        text = f"""$_all:3 = stablehlo.while($_a = $0, $_b = $1, $_n = $2) : {types} cond {{
    $_zero = stablehlo.constant dense<0> : tensor<i32>
    $_go = stablehlo.compare GT, $_n, $_zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return $_go : tensor<i1> }} do {{
    $_one = stablehlo.constant dense<1> : tensor<i32>
    $_less = stablehlo.subtract $_n, $_one : tensor<i32> {self.updates(x)}
    stablehlo.return {carried}, $_less : {types} }}
  $ = stablehlo.minimum $_all#0, $_all#1 : {x.type}"""
        return Node(x.shape, x.element, text, (x, self.partner(x.shape, x.element), count))

    def add_case(self, x):
        def branch():
            body = self.updates(x).replace("$_a", "$0").replace("$_b", "$1")
            return f"{{ {body} stablehlo.return {self.pick(['$_next', '$0', '$1'])} : {x.type} }}"

        text = f'$ = "stablehlo.case"($2) ({branch()}, {branch()}) : (tensor<i32>) -> {x.type}'
        return Node(
            x.shape, x.element, text, (x, self.partner(x.shape, x.element), self.indices((), 1))
        )


# StableHLO leaves these out, though Tenon's own ops have them.
UNDEFINED = {("abs", "u"), ("sign", "u")}
