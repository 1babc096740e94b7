// RUN: tenon-opt --cpu-fuse --cpu-emit=cpu=haswell --cpu-link=cpu=haswell %s | FileCheck %s
// RUN: not tenon-opt --cpu-fuse=cpu=abacus %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// The library begins as every ELF file does.
// CHECK: program.native = {cpu = "haswell", features = [{{.*}}"avx2", "fma", "f16c", "bmi", "bmi2"], library = dense<"0x7F454C46
// CHECK: "program.kernel"
// CHECK-NOT: @kernels
// UNKNOWN: unknown CPU 'abacus'
func.func @main(%x: tensor<5xf64>) -> tensor<5xf64> {
  %0 = "ttir.sin"(%x) : (tensor<5xf64>) -> tensor<5xf64>
  return %0 : tensor<5xf64>
}
