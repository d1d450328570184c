"""`sortir-opt`: xDSL's driver, with located errors and outputs written whole or not at all."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from io import StringIO
from itertools import pairwise
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from ..api.families import load
from ..api.files import write_file
from ..api.frontends import converted, is_model_file, parse_text, read_model_file
from ..dialects import source
from ..dialects.diagnostics import SortirError
from .exits import exit_status
from .text_file import display_name, read_text

_SPLIT = "// -----"


class SortirOpt(xDSLOptMain):
    def register_all_arguments(self, arg_parser: ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument(
            "--decode-words",
            action="store_true",
            help="Spell out PTO's constant count and config words, as comments.",
        )

    def output_resulting_program(self, prog: ModuleOp) -> str:
        if not self.args.decode_words:
            return super().output_resulting_program(prog)
        output, printers = StringIO(), "dialects.pto.assembly_printer"
        if self.args.target == "ptoasm":
            load(f"{printers}:AssemblyTarget")(decode_words=True).emit(self.ctx, prog, output)
            return output.getvalue()
        if self.args.target != "mlir":
            raise SortirError(f"--decode-words goes with -t mlir or ptoasm, not {self.args.target}")
        flags = self.args.print_op_generic, self.args.print_no_properties, self.args.print_debuginfo
        names = "print_generic_format", "print_properties_as_attributes", "print_debuginfo"
        printer = load(f"{printers}:DecodingPrinter")(
            output, **dict(zip(names, flags, strict=True))
        )
        printer.print_op(prog)
        return f"{output.getvalue()}\n\n"

    def setup_pipeline(self) -> None:
        # xDSL's callback keeps timing and printing; verifying is taken over, to locate errors.
        self.verifies = not self.args.disable_verify
        self.args.disable_verify = True
        try:
            super().setup_pipeline()
        except (ValueError, ArgSpecParseError) as error:
            raise SortirError(f"bad pass pipeline: {error}") from None

    def apply_passes(self, prog: ModuleOp) -> None:
        stages: list[ModulePass | None] = [None, *self.pipeline.passes, None]
        for previous, following in pairwise(stages):
            if self.verifies:
                source.verify(prog)
            if self.pipeline.callback:
                self.pipeline.callback(previous, prog, following)
            if following:
                following.apply(self.ctx, prog)

    def process(self, text: str, name: str, first_line: int) -> str:
        expects_error = self.args.parsing_diagnostics
        try:
            module = parse_text(self.ctx, text, name, first_line, not self.args.no_implicit_module)
            expects_error = self.args.verify_diagnostics
            self.apply_passes(module)
            return self.output_resulting_program(module)
        except DiagnosticException as error:
            located = error if isinstance(error, SortirError) else SortirError(str(error), name)
            if expects_error:
                return f"{located}\n"
            raise located from None

    def run(self) -> None:
        path = self.args.input_file or "-"
        name, line = display_name(path), 1
        is_model = is_model_file(path)
        text = (
            source.print_module(converted(read_model_file(path))) if is_model else read_text(path)
        )
        outputs: list[str] = []
        for chunk in text.split(_SPLIT) if self.args.split_input_file else [text]:
            outputs.append(self.process(chunk, name, line))
            line += chunk.count("\n")
        output = f"{_SPLIT}\n".join(outputs)
        if self.args.output_file in (None, "-"):
            sys.stdout.write(output)
        else:
            write_file(Path(self.args.output_file), output)


def main(arguments: Sequence[str] | None = None) -> int:
    def run() -> int:
        tool = SortirOpt("Parse, transform and print sortir's IR.", arguments)
        try:
            tool.run()
        except ShrinkException:
            return 0
        return int(tool.args.shrink)

    return exit_status(run)
