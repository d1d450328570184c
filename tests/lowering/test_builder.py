from sortir.lowering.builder import INDEX, Builder


def test_a_branch_or_loop_that_does_nothing_goes_with_its_arithmetic():
    b = Builder("f", [("n", INDEX)])
    n = b.wrap(*b.arguments)
    with b.when(n > 3), b.loop(0, n * 2):
        pass
    with b.when(n > 4):
        b.call(Builder("g").finish())
    names = [op.name for op in b.finish().body.block.ops]
    assert names == ["arith.constant", "arith.cmpi", "scf.if", "func.return"]


def test_a_comment_stays_only_if_it_says_something_new_about_some_op():
    b, callee = Builder("f", [("n", INDEX)]), Builder("g").finish()
    for text in ("empty", "first", None, "empty", "first", None):
        b.comment(text) if text else b.call(callee)
    with b.loop(0, b.wrap(*b.arguments)):
        for text in ("first", "second", "first"):
            b.comment(text)
            b.call(callee)
        b.comment("empty")
    comments = [op.text.data for op in b.finish().walk() if op.name == "host.comment"]
    assert comments == ["first", "second", "first"]


def test_what_is_plain_to_see_never_reaches_the_ir():
    b = Builder("f", [("n", INDEX)])
    n = b.wrap(*b.arguments)
    assert (n - n, 0 // n, 0 << n) == (0, 0, 0) and (0 - n).value.owner.name == "arith.subi"
    with b.loop(n, n + 2, 2) as once:
        assert once is n
    with b.loop(n, 4) as i:
        assert (i < 4) is True and (i < 3).value.owner.name == "arith.cmpi"


def test_a_phase_with_nothing_in_it_goes_and_leaves_its_loop_empty():
    b = Builder("f", [("n", INDEX)])
    n = b.wrap(*b.arguments)
    b.phase("empty")
    with b.loop(0, n):
        b.phase("also empty")
    b.phase("call")
    b.call(Builder("g").finish())
    b.phase("last")
    assert [str(op) for op in b.finish().body.block.ops][:-2] == ['host.phase "call"']
