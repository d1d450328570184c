"""From `ttkernel` copies, transposes and reductions down to the bank handshakes of `llk`."""
