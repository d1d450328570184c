"""The bit patterns of sort keys, which every Tensix lowering shares.

A key is a 32-bit word. The SFPU compares words by sign and magnitude, which orders floats as
−NaN < −∞ < −0 < +0 < +∞ < +NaN. The best key is always the greatest, so a search for the smallest
elements flips their signs.
"""

SIGN, LOW_HALF, HIGH_HALF = 0x8000_0000, 0xFFFF, 0xFFFF_0000
QUIET_NAN = 0x7FC0_0000
"""Every NaN becomes this one, which is greater than +∞."""
PADDING = 0xFFFF_0000
"""A negative NaN, which is less than the key of any element."""
TF32_SHIFT = 13
"""A `Float32` tile that goes through SrcA loses this many low bits."""
LEAST_NORMAL = 0x0080_0000
NORMAL = 0x4000_0000
"""Setting this bit makes a normal float of any 30 bits. SrcA and the networks flush subnormals."""
INFINITY = 0x7F80_0000
LEAST_WORD = 0xFFFF_FFFF
"""The least word, by sign and magnitude."""
