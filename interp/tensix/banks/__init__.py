"""The SrcA and SrcB banks: their rules, a model of their ownership bits, and the `llk` ops."""
