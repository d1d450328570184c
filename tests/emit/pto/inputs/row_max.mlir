// The greatest element of each row, with eight rows on each of two cores.
!rows = !pto.tile_buf<vec, 8x16xf32>
!column = !pto.tile_buf<vec, 8x8xf32, valid=8x1>
!view = !pto.tensor_view<?x?xf32>
!part = !pto.partition_tensor_view<?x?xf32>
builtin.module attributes {sortir.target = "a2a3"} {
  func.func @main(%x: memref<16x16xf32>) -> memref<16x1xf32> {
    %y = host.alloc : memref<16x1xf32>
    pto.launch @row_max[2](%x, %y) : memref<16x16xf32>, memref<16x1xf32>
    func.return %y : memref<16x1xf32>
  }
  func.func private @row_max(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %c512 = arith.constant 512 : index
    %c1024 = arith.constant 1024 : index
    %xs = pto.make_tensor_view %x, shape = [%c16, %c16], strides = [%c16, %c1] : !pto.ptr<f32> -> !view
    %ys = pto.make_tensor_view %y, shape = [%c16, %c1], strides = [%c1, %c1] : !pto.ptr<f32> -> !view
    %core = pto.get_block_idx
    %first = arith.muli %core, %c8 : index
    %keys = pto.alloc_tile addr = %c0 : !rows
    %tmp = pto.alloc_tile addr = %c512 : !rows
    %greatest = pto.alloc_tile addr = %c1024 : !column
    %from = pto.partition_view %xs, offsets = [%first, %c0], sizes = [%c8, %c16] : !view -> !part
    %to = pto.partition_view %ys, offsets = [%first, %c0], sizes = [%c8, %c1] : !view -> !part
    pto.tload ins(%from : !part) outs(%keys : !rows)
    pto.barrier #pto.pipe<PIPE_ALL>
    pto.trowmax ins(%keys, %tmp : !rows, !rows) outs(%greatest : !column)
    pto.barrier #pto.pipe<PIPE_ALL>
    pto.tstore ins(%greatest : !column) outs(%to : !part)
    func.return
  }
}
