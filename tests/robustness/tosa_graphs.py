"""Random TOSA whose results the numerics contract fixes to the bit."""

import numpy as np

from elements import TYPES, literal, special_values
from graph import Generator, Node, array, kind, type_text

FLOATS, INTEGERS = ("f32", "f16", "bf16"), ("i8", "i16", "i32")
UNARY = {"f": "abs ceil floor exp tanh sigmoid erf log", "s": "bitwise_not", "b": "logical_not"}
INEXACT = ("exp", "tanh", "sigmoid", "erf", "log")
BINARY = {
    "f": "add sub mul maximum minimum",
    "s": "bitwise_and bitwise_or bitwise_xor logical_left_shift logical_right_shift mul",
    "b": "logical_and logical_or logical_xor",
}


class Tosa(Generator):
    dialect = "tosa"
    elements = ("f32", "f32", "i8", "i8", "i1", *FLOATS, *INTEGERS)
    ranks = (1, 2, 3, 3, 4, 4, 4)
    sizes = (1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 64)

    def constant(self, value, shape, element):
        text = ", ".join(map(literal, np.ravel(value).astype(TYPES[element])))
        dense = f"dense<[{text}]>" if np.ndim(value) else f"dense<{text}>"
        return self.op(
            "const", [], shape, element, f"values = {dense} : {type_text(shape, element)}"
        )

    def numbers(self, values):
        element = f"!tosa.shape<{len(values)}>"
        dense = f"values = dense<{list(values)}> : tensor<{len(values)}xindex>"
        return Node((), element, f'$ = "tosa.const_shape"() {{{dense}}} : () -> {element}')

    def zero_point(self, element):
        return self.constant(
            self.between(-128, 127) * (element == "i8") * self.chance(0.7), (1,), element
        )

    def nan_mode(self):
        return f"nan_mode = #tosa.nan_mode<{self.pick(['PROPAGATE', 'IGNORE'])}>"

    def axis(self, x):
        dim = self.between(0, x.rank - 1)
        return dim, f"axis = {dim} : i32"

    def spread(self, x):
        return self.partner(tuple(self.pick([1, size, size]) for size in x.shape), x.element)

    def tame(self, x):
        if kind(x.element) != "f":
            return x
        bounds = f"min_val = -3.0 : {x.element}, max_val = 3.0 : {x.element}"
        return self.like("floor", self.like("clamp", x, attributes=bounds))

    def add_unary(self, x):
        name = self.pick(UNARY[kind(x.element)].split() + ["abs", "clz"] * (x.element == "i32"))
        return self.like(name, x, ulps=6 * (name in INEXACT))

    def add_binary(self, x):
        wide = ["add", "sub", "maximum", "minimum", "intdiv"] * (x.element == "i32")
        name = self.pick(BINARY[kind(x.element)].split() + wide)
        operands = [x, self.spread(x)][:: self.pick([1, -1])]
        if name == "mul":
            shift = self.constant(self.pick([0, 1, 17, 40]) * (x.element == "i32"), (1,), "i8")
            return self.op(
                name, [*operands, shift], x.shape, x.element if x.element in FLOATS else "i32"
            )
        return self.op(name, operands, x.shape, x.element, self.nan_mode() * name.endswith("imum"))

    def add_negate(self, x):
        if x.element == "i1":
            return None
        return self.like("negate", x, self.zero_point(x.element), self.zero_point(x.element))

    def add_select(self, x):
        if x.element not in ("i32", *FLOATS):
            return None
        name = self.pick(["equal", "greater", "greater_equal"])
        condition = self.op(name, [x, self.spread(x)], x.shape, "i1")
        return self.op("select", [condition, self.spread(x), x], x.shape, x.element)

    def add_clamp(self, x):
        if x.element == "i1":
            return None
        values = [v for v in special_values(TYPES[x.element]) if v == v]
        low, high = map(literal, sorted(self.pick(values) for _ in range(2)))
        bounds = f"min_val = {low} : {x.element}, max_val = {high} : {x.element}"
        return self.like("clamp", x, attributes=f"{bounds}, {self.nan_mode()}")

    def add_cast(self, x):
        return self.op("cast", [x], x.shape, self.pick(self.elements))

    def add_rescale(self, x):
        if x.element not in INTEGERS:
            return None
        element, channels = self.pick(("i8", *INTEGERS)), self.pick([1, x.shape[-1]])
        scale = self.constant(self.rng.integers(2**31, size=channels), (channels,), "i32")
        shift = self.constant(self.rng.integers(26, 42, channels), (channels,), "i8")
        text = f"rounding_mode = #tosa.rounding_mode<{self.pick(['SINGLE', 'DOUBLE'])}_ROUND>, "
        text += f"per_channel = {str(channels > 1).lower()}, scale32 = true, "
        text += "input_unsigned = false, output_unsigned = false"
        operands = [x, scale, shift, self.zero_point(x.element), self.zero_point(element)]
        return self.op("rescale", operands, x.shape, element, text)

    def add_table(self, x):
        return self.like("table", x, self.argument((256,), "i8")) if x.element == "i8" else None

    def add_reshape(self, x):
        shape = self.reshaped(x.shape, self.pick(self.ranks))
        return self.op("reshape", [x, self.numbers(shape)], shape, x.element)

    def add_transpose(self, x):
        order = self.rng.permutation(x.rank).tolist()
        shape = [x.shape[dim] for dim in order]
        return self.op("transpose", [x], shape, x.element, f"perms = {array(order, 32)}")

    def add_reverse(self, x):
        return self.like("reverse", x, attributes=self.axis(x)[1])

    def add_slice(self, x):
        starts = [self.between(0, size - 1) * self.chance(0.5) for size in x.shape]
        shape = [self.between(1, size - start) for size, start in zip(x.shape, starts, strict=True)]
        return self.op("slice", [x, self.numbers(starts), self.numbers(shape)], shape, x.element)

    def add_pad(self, x):
        padding = [self.pick([0, 0, 1, 3]) for _ in range(2 * x.rank)]
        shape = [size + sum(padding[2 * dim : 2 * dim + 2]) for dim, size in enumerate(x.shape)]
        return self.op(
            "pad", [x, self.numbers(padding), self.partner((1,), x.element)], shape, x.element
        )

    def add_tile(self, x):
        counts = [self.pick([1, 1, 2, 3]) for _ in x.shape]
        return self.op(
            "tile", [x, self.numbers(counts)], np.multiply(x.shape, counts).tolist(), x.element
        )

    def add_concat(self, x):
        dim, axis = self.axis(x)
        shape = (*x.shape[:dim], 2 * x.shape[dim], *x.shape[dim + 1 :])
        return self.op("concat", [self.partner(x.shape, x.element), x], shape, x.element, axis)

    def add_gather(self, x):
        if x.rank != 3 or x.element == "i1":
            return None
        shape = x.shape[0], self.pick(self.sizes)
        rows = self.argument(shape, "i32", self.rng.integers(x.shape[1], size=shape))
        return self.op("gather", [x, rows], (*shape, x.shape[2]), x.element)

    def add_reduce(self, x):
        dim, axis = self.axis(x)
        shape = (*x.shape[:dim], 1, *x.shape[dim + 1 :])
        if x.element == "i1":
            return self.op(self.pick(["reduce_all", "reduce_any"]), [x], shape, "i1", axis)
        if x.element in ("i32", *FLOATS) and self.chance(0.4):
            return self.op("reduce_sum", [self.tame(x)], shape, x.element, axis)
        text = f"{axis}, {self.nan_mode()}"
        if x.rank > 1 and self.chance(0.4):
            return self.op("argmax", [x], shape[:dim] + shape[dim + 1 :], "i32", text)
        return self.op(self.pick(["reduce_max", "reduce_min"]), [x], shape, x.element, text)

    def add_matmul(self, x):
        element = {"i8": "i32", "f32": "f32", "f16": "f32", "bf16": "f32"}.get(x.element)
        if x.rank != 3 or not element:
            return None
        other = self.summand((x.shape[0], x.shape[2], self.size()), x.element)
        operands = [self.tame(x), other, self.zero_point(x.element), self.zero_point(x.element)]
        return self.op("matmul", operands, (*x.shape[:2], other.shape[2]), element)

    def add_window(self, x):
        if x.rank != 4 or x.element not in ("i8", *FLOATS):
            return None
        name = self.pick(["conv2d", "conv2d", "depthwise_conv2d", "max_pool2d", "avg_pool2d"])
        kernel, stride = (
            [self.pick(choices) for _ in "yx"] for choices in ([1, 2, 3, 3], [1, 1, 2])
        )
        pad = [self.between(0, size - 1) for size in kernel for _ in "ab"]
        spans = [x.shape[1 + i] + sum(pad[2 * i : 2 * i + 2]) - kernel[i] for i in (0, 1)]
        if min(spans) < 0:
            return None
        stride = [step if span % step == 0 else 1 for span, step in zip(spans, stride, strict=True)]
        shape = [x.shape[0], *(span // step + 1 for span, step in zip(spans, stride, strict=True))]
        text, channels = f"pad = {array(pad)}, stride = {array(stride)}, ", x.shape[3]
        zeros = [self.zero_point(x.element), self.zero_point(x.element)]
        sums = f"acc_type = {'i32' if x.element == 'i8' else 'f32'}"
        if name.endswith("pool2d"):
            operands, rest = (
                ([x], self.nan_mode()) if name[0] == "m" else ([self.tame(x), *zeros], sums)
            )
            return self.op(
                name,
                operands,
                [*shape, channels],
                x.element,
                f"{text}kernel = {array(kernel)}, {rest}",
            )
        outputs = self.pick(self.sizes) if name == "conv2d" else channels * self.pick([1, 1, 2])
        taps = (
            (outputs, *kernel, channels)
            if name == "conv2d"
            else (*kernel, channels, outputs // channels)
        )
        element = "i32" if x.element == "i8" else x.element
        operands = [
            self.tame(x),
            self.summand(taps, x.element),
            self.summand((outputs,), element),
            *zeros,
        ]
        return self.op(
            name, operands, [*shape, outputs], element, f"{text}dilation = {array([1, 1])}, {sums}"
        )

    add_another_window = add_window
