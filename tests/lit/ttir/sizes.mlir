// The canonical forms of Size.h, and what follows from a module's constraints.
// RUN: tenon-opt --split-input-file --mlir-print-local-scope %s | FileCheck %s

// CHECK: cancels = #size.list<b * s, 0, b * b - 1>
// CHECK-SAME: merges = #size.list<floordiv(h + 1, 2), floordiv(h + 3, 4), floordiv(h + 1, 2), floordiv(h + 1, 3) + b>
module attributes {
  test.a_cancels = #size.list<floordiv(b * s * 768, 768), s + b - s - b, floordiv(b * b * s - s, s)>,
  test.b_merges = #size.list<floordiv(h - 1, 2) + 1, floordiv(floordiv(h + 1, 2) + 1, 2),
                             -floordiv(-h, 2), floordiv(6 * b + 2 * h + 3, 6)>} {}

// -----

// CHECK: decided = #size.list<4, s, 1, floordiv(s, 2)>
// CHECK-SAME: open = #size.list<min(s, 5), max(s, 9)>
module attributes {
  size.symbols = #size.symbols<dimension(s, 0, 0, 128), nonnegative(s - 4, "too short")>,
  test.decided = #size.list<min(s, 4), max(s, 2 * floordiv(s, 2)), min(floordiv(s, 3), 1),
                            min(floordiv(s, 2), 2 * floordiv(s + 3, 4))>,
  test.open = #size.list<min(5, s), max(s, 9)>} {}
