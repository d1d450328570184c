from sortir.analysis.cost import estimate
from sortir.interp.events import Counter, Drain, Engine, Queue, Signal, Wait, Work
from toy import Toy


def cycles(*threads):
    return estimate(lambda: Toy(threads)).cycles


def test_threads_overlap_and_launches_do_not():
    assert cycles([Work(cycles=30)], [Work(cycles=50)]) == 50
    assert estimate(lambda: Toy([[Work(cycles=30)]], [[Work(cycles=50)]])).cycles == 80


def test_a_wait_ends_when_its_signal_arrives():
    ready = Counter("ready")
    sender = [Work(cycles=100), Signal(ready, latency=7), Work(cycles=5), Signal(ready)]
    assert cycles(sender, [Wait(ready, 1), Work(cycles=10)]) == 117


def test_cores_share_bandwidth_but_not_latency():
    load = Work(uses=[(Engine("DRAM"), 40)], latency=100)
    assert cycles([load], [load], [load]) == 3 * 40 + 100


def test_a_queued_transfer_hides_behind_work_until_it_is_drained():
    queue = Queue("reads")
    load = Work(latency=100, queue=queue)
    assert cycles([load, Work(cycles=60), Drain(queue), Work(cycles=1)]) == 101


def test_the_report():
    threads = [[Work(cycles=900, instructions=4)] * 2, [Work(uses=[(Engine("DRAM"), 180)])]]
    cost = estimate(lambda: Toy(threads), timeline=True)
    assert (cost.microseconds, cost.instructions, cost.bottleneck) == (1.8, 8, "thread")
    assert cost.busy == {"thread": 1.0, "DRAM": 0.1}
    assert [span.start for span in cost.timeline if span.core == "a"] == [0, 900]
    assert estimate(lambda: Toy([[Work(cycles=1, latency=99)]])).bottleneck == "latency"
