"""The findings about banks. Those that the vendor's llk-audit has keep its names."""

from ...events import Rule


def _corruption(name: str, fix: str) -> Rule:
    return Rule(name, "CORRUPTION", fix)


_GATE = "stall the matrix unit on MATH and on this register's SRC?_VLD, after the last flip"

LOCKSTEP = _corruption("BANK_FLIP_LOCKSTEP", "return as many banks as are published, on every path")
DVALID_SET = _corruption("DVALID_SET", "publish a bank after it is filled")
DVALID_CLEAR = _corruption("DVALID_CLEAR", "return a bank after the instructions that read it")
WRONG_VALUE = _corruption("BANK_WRONG_VALUE", "make the writer wait until it owns the bank")
NO_MATH_DRAIN = _corruption("DEST2SRC_NO_MATH_DRAIN", "add MATH to the stall's conditions")
UNCONFIRMED_DRAIN = Rule("DEST2SRC_NO_MATH_DRAIN_UNCONFIRMED", "LATENT", NO_MATH_DRAIN.fix)
WRONG_GATE = _corruption("DEST2SRC_WRONG_SRC_GATE", "wait for the register that the move writes")
REARMED = _corruption("DEST2SRC_DRAIN_REARMED", "put the stall after the flip")
WAIT_UNSEEN = _corruption("DEST2SRC_WAIT_UNSEEN", _GATE)
WAIT_UNRELATED = _corruption("DEST2SRC_WAIT_UNRELATED", _GATE)
SERIALIZING = Rule(
    "DUMMY_PUBLISH_SERIALIZING",
    "THROUGHPUT",
    "set wait_like_unpacr to overlap unpack and math; this is no race",
    is_error=False,
)
UNSEQUENCED = _corruption(
    "DUMMY_PUBLISH_SETDVALID_UNSEQUENCED", "put a ZEROSRC or a stall on SRC?_CLR before each one"
)
BOTH_BANKS = _corruption(
    "DUMMY_PUBLISH_BOTH_BANKS_WAITLIKE", "drop wait_like_unpacr where both banks are cleared"
)
PACKED = _corruption("DUMMY_PUBLISH_PACKED_WAIT_WRONG_ARCH", "pass the wait bit as its own operand")
RAW_SETDVALID = _corruption("RAW_SETDVALID_BH", "publish with UNPACR_NOP's SET_DVALID")
IMPLIED_FORMAT = _corruption(
    "DEST2SRC_IMPLIED_FORMAT_BH", "disable this register's implied format around the moves"
)
CONTENTION = Rule("BANK_THREAD_CONTENTION", "RACE", "drive each unit from one thread")
SHARED_REGISTER = Rule(
    "DST_LREG_UNORDERED", "RACE", "use DST and LReg from one thread at a time, while it holds DST"
)
SRCS_UNFENCED = Rule("SRCS_UNFENCED", "RACE", "stall this thread on SRCS_RDY first")
SRCS_UNPAIRED = Rule("SRCS_DVALID_UNPAIRED", "LATENT", "give each UNPACR2 one PACR1")
