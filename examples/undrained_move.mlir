// Takes a face of DST back into SrcA. The stall before the move lacks MATH, so it can test the bank
// that the instruction before it is about to return.
//
//   sortir audit examples/undrained_move.mlir
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      ttkernel.compute @reuse_dest()
    }
    func.return
  }

  func.func private @reuse_dest() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    ttkernel.tile_regs_acquire()

    llk.zerosrc() {src = "A", wait_like_unpacr = true}
    llk.set_dvalid() {src = "A"}
    llk.mova2d(%c0, %c0)
    llk.setrwc() {clear = "A"}

    llk.zerosrc() {src = "A"}
    llk.set_dvalid() {src = "A"}
    llk.stallwait() {block = "STALL_MATH", wait = "SRCA_VLD"}
    llk.movd2a(%c0, %c0)
    llk.mova2d(%c0, %c1)
    llk.setrwc() {clear = "A"}

    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.tile_regs_release()
    func.return
  }
}
