// RUN: tenon-opt --cpu-fuse --cpu-emit --verify-diagnostics %s

!c = tensor<complex<f32>>
func.func @main(%x: tensor<5xcomplex<f32>>, %init: !c) -> !c {
  %0 = "ttir.reduce"(%x, %init) <{dims = [0]}> ({
  ^bb0(%a: !c, %b: !c):
    // expected-error@+1 {{on 'complex<f32>' is not supported in the body of a reduce, scatter or sort}}
    %1 = "ttir.pow"(%a, %b) : (!c, !c) -> !c
    "ttir.yield"(%1) : (!c) -> ()
  }) : (tensor<5xcomplex<f32>>, !c) -> !c
  return %0 : !c
}
