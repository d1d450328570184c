"""Follows one core's instructions in program order, and judges each visit to DST.

The rules name what is wrong. The model then tries every schedule of the visit, and either shows the
wrong value or, if there is none yet, lowers the verdict to LATENT.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ....dialects import llk
from ....dialects.diagnostics import location_of
from ....dialects.ttkernel import Thread
from ...events import Rule, Site, Violation
from . import rules
from .model import Hang, Visit, WrongValue, holds_matrix_unit, holds_unpackers

SRCS = "SrcS"


@dataclass
class _Publication:
    site: Site
    written: bool
    weakness: Violation | None

    def __str__(self) -> str:
        form = "SAFE, pipelined"
        if self.weakness:
            rule = self.weakness.rule
            form = rule.name if rule.is_error else "SAFE, serializing"
        return f"unpack side at {self.site.location}: {form}"


@dataclass
class _Move:
    """A write of a bank by the matrix unit."""

    site: Site
    bank: int
    gate: Site | None
    broken: Violation | None


@dataclass
class _Register:
    """What is known of SrcA or SrcB in the present visit."""

    name: str
    unpacker_owns: bool = False
    fill: Site | None = None
    """The write of bank U, if it has had one."""
    weakness: Violation | None = None
    """What is wrong with the publication under way."""
    publications: list[_Publication] = field(default_factory=list[_Publication])
    matrix_proof: Site | None = None
    """The instruction that has waited for bank M."""
    returns: list[Site] = field(default_factory=list[Site])
    moves: list[_Move] = field(default_factory=list[_Move])
    reads: dict[int, Site] = field(default_factory=dict[int, Site])
    """The first read of each bank, by its number, unless a move came before it."""


class BankChecker:
    def __init__(
        self,
        arch: str,
        explore: Callable[[Visit], WrongValue | Hang | None],
        proved: dict[str, str],
    ) -> None:
        """`proved` receives each subject that was covered, with a description."""
        self._arch, self._explore, self._proved = arch, explore, proved
        self._explicit_formats = set[str]()
        self._srcs_fences = set[Thread]()
        self._srcs_sets: list[Site] = []
        self._srcs_clears: list[Site] = []
        self._start_visit()

    def _start_visit(self) -> None:
        self._registers = {src: _Register(f"Src{src}") for src in "AB"}
        self._ops: list[llk.InstructionOp] = []
        self._sites: dict[llk.InstructionOp, Site] = {}
        self._garbled = set[int]()
        self._found: list[Violation] = []
        self._stall: Site | None = None
        self._flip: Site | None = None
        """The last return of a bank since that stall."""

    def _report(
        self, rule: Rule, message: str, subject: str, site: Site, other: Site | None = None
    ) -> Violation:
        self._found.append(violation := Violation(rule, message, subject, other, site))
        return violation

    def follow(self, op: llk.InstructionOp, site: Site) -> None:
        self._ops.append(op)
        self._sites.setdefault(op, site)
        match op:
            case llk.UnpackerOp():
                self._unpacker(op, site, self._registers[op.src.data])
            case llk.MatrixOp():
                self._matrix_unit(op, site)
            case llk.StallwaitOp():
                self._stallwait(op, site)
            case llk.DisableImpliedFormatOp() if op.undo:
                self._explicit_formats.discard(op.src.data)
            case llk.DisableImpliedFormatOp():
                self._explicit_formats.add(op.src.data)
            case llk.Unpacr2Op() | llk.Pacr1Op():
                self._srcs(op, site)
            case _:
                pass

    def follow_call(self, site: Site) -> None:
        """A copy, transpose or reduction that was not expanded. It ends with a flip."""
        self._check_lockstep()
        self._flip = site
        for register in self._registers.values():
            register.unpacker_owns, register.matrix_proof = False, None

    def _unpacker(self, op: llk.UnpackerOp, site: Site, register: _Register) -> None:
        def weak(rule: Rule, message: str) -> None:
            register.weakness = self._report(rule, message, register.name, site)

        if isinstance(op, llk.ZerosrcOp):
            if op.packed and op.wait_like_unpacr and self._arch != "wormhole":
                weak(rules.PACKED, f"brings back a constant that clears both banks on {self._arch}")
            elif op.both_banks and op.wait_like_unpacr:
                weak(rules.BOTH_BANKS, f"clears both banks of {register.name}, and waits for one")
            elif not (op.wait_like_unpacr or op.both_banks or register.unpacker_owns):
                weak(rules.SERIALIZING, f"waits until no bank of {register.name} is outstanding")
        if not isinstance(op, llk.SetDvalidOp):
            register.unpacker_owns, register.fill = True, site
        elif op.raw and self._arch == "blackhole":
            weak(rules.RAW_SETDVALID, "leaves the bank's implied format unpredictable")
            self._garbled.add(len(self._ops) - 1)
        elif not register.unpacker_owns:
            weak(rules.UNSEQUENCED, f"publishes a bank of {register.name} that nothing waited for")
        if op.publishes:
            register.publications.append(_Publication(site, bool(register.fill), register.weakness))
            register.unpacker_owns, register.fill, register.weakness = False, None, None

    def _stallwait(self, op: llk.StallwaitOp, site: Site) -> None:
        if "SRCS_RDY" in op.conditions:
            self._srcs_fences.add(op.issuer)
        for src, register in self._registers.items():
            if holds_unpackers(op) and f"SRC{src}_CLR" in op.conditions:
                register.unpacker_owns = True
            if holds_matrix_unit(op) and {"MATH", f"SRC{src}_VLD"} <= set(op.conditions):
                register.matrix_proof = site
        if op.issuer == Thread.MATH:
            self._stall, self._flip = site, None

    def _matrix_unit(self, op: llk.MatrixOp, site: Site) -> None:
        for register in (self._registers[src] for src in op.READS):
            register.matrix_proof, bank = register.matrix_proof or site, len(register.returns)
            if not (register.moves and register.moves[-1].bank == bank):
                register.reads.setdefault(bank, site)
        for src in op.WRITES:
            if src not in op.READS:
                self._move(op, site, src)
        returned = [self._registers[src] for src in op.returns]
        if returned and not any(each.matrix_proof or each.moves for each in returned):
            name = returned[0].name
            message = f"returns a bank of {name} that the matrix unit has not read or waited for"
            self._report(rules.DVALID_CLEAR, message, name, site)
        for register in returned:
            register.returns.append(site)
            register.matrix_proof, self._flip = None, site

    def _move(self, op: llk.MatrixOp, site: Site, src: str) -> None:
        register, bank = self._registers[src], len(self._registers[src].returns)
        if not (register.moves and register.moves[-1].bank == bank):
            broken = None
            if not register.matrix_proof:
                rule, why = self._missing_gate(src)
                message = f"writes {register.name}, {why}"
                broken = self._report(rule, message, register.name, site, self._stall)
            register.moves.append(_Move(site, bank, register.matrix_proof, broken))
        implied = self._arch == "blackhole" and src not in self._explicit_formats
        if implied and isinstance(op, llk.MoveOp):
            message = f"fills a bank of {register.name}, whose implied format is then ill-specified"
            self._report(rules.IMPLIED_FORMAT, message, register.name, site)
            self._garbled.add(len(self._ops) - 1)

    def _missing_gate(self, src: str) -> tuple[Rule, str]:
        stall = self._stall.op if self._stall else None
        if not isinstance(stall, llk.StallwaitOp):
            return rules.WAIT_UNSEEN, "and nothing has waited for its bank"
        gates = {name[3] for name in stall.conditions if name.endswith("_VLD")}
        if not gates:
            return rules.WAIT_UNRELATED, "and its stall waits for no bank"
        if src not in gates:
            return rules.WRONG_GATE, "and its stall waits for the other register"
        if "MATH" in stall.conditions and holds_matrix_unit(stall) and self._flip:
            return rules.REARMED, f"after the flip at {self._flip.location} that follows its stall"
        rule = rules.UNCONFIRMED_DRAIN if self._arch == "quasar" else rules.NO_MATH_DRAIN
        return rule, "and its stall does not block and drain the matrix unit"

    def _srcs(self, op: llk.InstructionOp, site: Site) -> None:
        sets = isinstance(op, llk.Unpacr2Op)
        if op.issuer not in self._srcs_fences and (self._srcs_sets or not sets):
            last = self._srcs_sets[-1] if self._srcs_sets else None
            self._report(rules.SRCS_UNFENCED, "uses SrcS with no fence", SRCS, site, last)
        self._srcs_fences.discard(op.issuer)
        (self._srcs_sets if sets else self._srcs_clears).append(site)
        self._proved[SRCS] = "each set of its valid bit has one clear, and both are fenced"

    def _check_lockstep(self) -> None:
        for register in self._registers.values():
            published = [each.site for each in register.publications]
            if len(published) != len(register.returns):
                fewer, more = sorted((published, register.returns), key=len)
                message = (
                    f"leaves {register.name} out of step: {len(published)} banks are published, "
                    f"and {len(register.returns)} returned"
                )
                other = fewer[-1] if fewer else None
                self._report(rules.LOCKSTEP, message, register.name, more[-1], other)

    def _pair_up(self, register: _Register) -> None:
        """Sets what the matrix unit does with each bank beside that bank's publication."""
        published = dict(enumerate(register.publications))
        if register.fill:
            message = f"fills a bank of {register.name} that is not published afterwards"
            self._report(rules.DVALID_SET, message, register.name, register.fill)
        for bank, read in register.reads.items():
            if (publication := published.get(bank)) and not publication.written:
                message = f"publishes a bank of {register.name} unfilled, and {read} reads it"
                self._report(rules.DVALID_SET, message, register.name, publication.site, read)
        for move in register.moves:
            self._report_both_halves(register, move, published.get(move.bank))
        if published:
            self._proved[register.name] = f"banks flip in lockstep, by the rules of {self._arch}"

    def _report_both_halves(
        self, register: _Register, move: _Move, publication: _Publication | None
    ) -> None:
        verdict = move.broken.rule.name if move.broken else "SAFE"
        math_side = f"math side at {(move.gate or move.site).location}: {verdict}"
        unpack_side = publication or "unpack side: no publication"
        weakness = publication.weakness if publication else None
        if weakness:
            weakness.message += f"; {math_side}"
        if move.broken:
            move.broken.message += f"; {unpack_side}"
        elif publication and not (weakness and weakness.rule.is_error):
            name = f"the move to {register.name} at {move.site.location}"
            self._proved[name] = f"{math_side}; {unpack_side}"

    def end_visit(self) -> Iterator[Violation]:
        if self._ops:
            self._check_lockstep()
            for register in self._registers.values():
                self._pair_up(register)
            outcome = self._explore(Visit(tuple(self._ops), frozenset(self._garbled), self._arch))
            corruptions = [each for each in self._found if each.rule.verdict == "CORRUPTION"]
            if isinstance(outcome, WrongValue) and not any(f.rule.is_error for f in self._found):
                site, name = self._sites[outcome.reader], f"Src{outcome.src}"
                corruptions = [self._report(rules.WRONG_VALUE, "can go wrong", name, site)]
            for violation in corruptions:
                violation.message += f"; {_witness(outcome)}"
                if outcome is None:
                    violation.rule = replace(violation.rule, verdict="LATENT")
            yield from self._found
        self._start_visit()

    def end_kernel(self) -> Iterator[Violation]:
        yield from self.end_visit()
        fewer, more = sorted((self._srcs_sets, self._srcs_clears), key=len)
        if len(fewer) < len(more):
            counts = f"set {len(self._srcs_sets)} times and cleared {len(self._srcs_clears)}"
            message = f"leaves the valid bit of SrcS {counts}"
            yield Violation(rules.SRCS_UNPAIRED, message, SRCS, site=more[-1])


def _witness(outcome: WrongValue | Hang | None) -> str:
    def data(op: llk.InstructionOp) -> str:
        kind = "zeros" if isinstance(op, llk.ZerosrcOp) else "data"
        return f"the {kind} of '{op.name}' at {location_of(op)}"

    if outcome is None:
        return "no schedule of this visit to DST gives a wrong value yet"
    if isinstance(outcome, Hang):
        waiter = outcome.waiter
        return f"in the bank model, '{waiter.name}' at {location_of(waiter)} waits for ever"
    found = data(outcome.found) if outcome.found else "leftovers"
    if outcome.garbled:
        found += " in an unpredictable format"
    elif outcome.meant:
        found += " from another pass" * (outcome.found is outcome.meant)
        found += f" instead of {data(outcome.meant)}"
    reader = outcome.reader
    return f"in the bank model, '{reader.name}' at {location_of(reader)} reads {found}"
