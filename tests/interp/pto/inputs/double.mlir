// Doubles four rows on each of two cores. Loads and stores alternate between two tiles each.
!tile = !pto.tile_buf<vec, 1x64xf32>
!view = !pto.tensor_view<?x?xf32>
!part = !pto.partition_tensor_view<?x?xf32>
builtin.module attributes {sortir.target = "a2a3"} {
  func.func @main(%x: memref<8x64xf32>) -> memref<8x64xf32> {
    %y = host.alloc : memref<8x64xf32>
    pto.launch @double[2](%x, %y) : memref<8x64xf32>, memref<8x64xf32>
    func.return %y : memref<8x64xf32>
  }
  func.func private @double(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %c64 = arith.constant 64 : index
    %c256 = arith.constant 256 : index
    %c512 = arith.constant 512 : index
    %half = arith.constant 0.5 : f32
    %four = arith.constant 4.0 : f32
    %xs = pto.make_tensor_view %x, shape = [%c8, %c64], strides = [%c64, %c1] : !pto.ptr<f32> -> !view
    %ys = pto.make_tensor_view %y, shape = [%c8, %c64], strides = [%c64, %c1] : !pto.ptr<f32> -> !view
    %core = pto.get_block_idx
    %first = arith.muli %core, %c4 : index
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    scf.for %n = %c0 to %c4 step %c1 {
      %row = arith.addi %first, %n : index
      %slot = arith.remui %n, %c2 : index
      %in_at = arith.muli %slot, %c256 : index
      %out_at = arith.addi %in_at, %c512 : index
      %in = pto.alloc_tile addr = %in_at : !tile
      %out = pto.alloc_tile addr = %out_at : !tile
      %from = pto.partition_view %xs, offsets = [%row, %c0], sizes = [%c1, %c64] : !view -> !part
      %to = pto.partition_view %ys, offsets = [%row, %c0], sizes = [%c1, %c64] : !view -> !part
      pto.wait_flag["PIPE_V", "PIPE_MTE2", %slot]
      pto.tload ins(%from : !part) outs(%in : !tile)
      pto.set_flag["PIPE_MTE2", "PIPE_V", %slot]
      pto.wait_flag["PIPE_MTE2", "PIPE_V", %slot]
      pto.wait_flag["PIPE_MTE3", "PIPE_V", %slot]
      pto.tmuls ins(%in, %four : !tile, f32) outs(%out : !tile)
      pto.barrier #pto.pipe<PIPE_V>
      pto.tmuls ins(%out, %half : !tile, f32) outs(%out : !tile)
      pto.set_flag["PIPE_V", "PIPE_MTE2", %slot]
      pto.set_flag["PIPE_V", "PIPE_MTE3", %slot]
      pto.wait_flag["PIPE_V", "PIPE_MTE3", %slot]
      pto.tstore ins(%out : !tile) outs(%to : !part)
      pto.set_flag["PIPE_MTE3", "PIPE_V", %slot]
    }
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    func.return
  }
}
