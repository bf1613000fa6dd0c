"""Children lease their own nodes, and release them however they end."""

import pytest

METHODS = ["fork", "forkserver", "spawn"]


@pytest.mark.parametrize("end", ["os._exit(0)", "sys.exit()"])
def test_a_child_neither_uses_nor_releases_what_its_parent_has(place, end):
    out = place.run(f"""
        import os, sys, rimeid
        rooms, tickets = rimeid.Generator(), rimeid.Segment("tickets", create=1)
        def show():
            nodes = [rimeid.decode(it.next_id()).node for it in (rimeid, rooms)]
            print(*nodes, tickets.next_id(), flush=True)
        show()
        for is_used in (True, False):
            if os.fork() == 0:
                if is_used:
                    show()
                {end}
            assert os.wait()[1] == 0
        show()
        print(sum("released=false" in open(f"{{at}}/{{name}}").read()
                  for at, _, names in os.walk("state") for name in names))
    """)
    before, child, after, (held,) = (line.split() for line in out.splitlines())
    assert before[:2] == after[:2] and len({*before[:2], *child[:2]}) == 4
    assert [before[2], child[2], after[2], held] == ["1", "1001", "2", "2"]
    assert place.leases() == [True] * 4


def test_a_fork_while_another_thread_is_claiming_leaves_the_child_usable(place):
    place.run("""
        import os, threading, time, rimeid
        rimeid.configure(namespace="a", nodes="0-0")
        holder = rimeid.Generator()
        holder.next_id()
        threading.Thread(target=rimeid.next_id, daemon=True).start()
        time.sleep(0.1)
        if os.fork() == 0:
            rimeid.configure(namespace="b")
            rimeid.next_id()
            os._exit(0)
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize(
    "set_up", ["rimeid.configure(node=7)", "os.environ['RIMEID_NODE'] = '7'"]
)
@pytest.mark.parametrize("use", ["rimeid.next_id()", "pass"])
def test_a_fixed_node_in_a_child_is_an_error_that_says_what_to_do(place, set_up, use):
    out = place.run(f"""
        import os, rimeid
        {set_up}
        {use}
        if os.fork() == 0:
            try:
                rimeid.next_id()
            except rimeid.ForkError as error:
                print(error)
            rimeid.configure(node=8)
            print(rimeid.decode(rimeid.next_id()).node)
        else:
            os.wait()
    """)
    assert "so that each process leases one" in out and out.endswith("\n8\n")


@pytest.mark.parametrize("method", METHODS)
def test_workers_inherit_the_settings_and_release_their_nodes(place, method):
    """Thirty workers and more share four nodes, whose leases would last an hour."""
    place.run(f"""
        import multiprocessing, os, pathlib, rimeid
        def work(_):
            return rimeid.next_ids(100)
        if __name__ == "__main__":
            store = pathlib.Path("store").absolute()
            rimeid.configure(store=store, nodes="0-3", horizon="1h", claim_timeout="9s")
            context, ids = multiprocessing.get_context("{method}"), work(0)
            with context.Pool(2, maxtasksperchild=1) as pool:
                ids += sum(pool.map(work, range(20), 1), [])
            for _ in range(10):
                # Leaving this block sends SIGTERM to the worker.
                with context.Pool(1) as pool:
                    ids += pool.apply(work, [0])
                    pool.apply_async(sum, [range(10**12)])
            assert len(set(ids)) == 3100 and not os.path.exists("state")
    """)
    assert set(place.leases()) == {True}


@pytest.mark.parametrize("method", METHODS)
def test_what_a_worker_does_at_import_hides_no_setting_and_leaks_no_node(place, method):
    place.run(f"""
        import multiprocessing, pathlib, rimeid
        rimeid.configure(layout="js")
        rimeid.next_id()
        def work():
            return rimeid.decode(rimeid.next_id()).node
        if __name__ == "__main__":
            rimeid.configure(store=pathlib.Path("store").absolute(), nodes="7-7")
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                assert pool.apply(work) == 7
                pool.apply_async(sum, [range(10**12)])
    """)
    assert set(place.leases()) == {True}


def test_a_fork_in_the_middle_of_a_batch_shares_no_part_of_it(place):
    out = place.run("""
        import os, signal, rimeid
        rimeid.configure(layout="js")
        rimeid.next_ids(1)
        signal.signal(signal.SIGALRM, lambda *_: children.append(os.fork()))
        children = []
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        ids = rimeid.next_ids(50_000)
        if children[0]:
            os.wait()
        print(*ids)
    """)
    assert len(set(out.split())) == 100_000


@pytest.mark.parametrize(
    ("module", "on_thread", "in_child"),
    [
        ("signal", "import signal", "rimeid.next_id()"),
        ("dataclasses", "rimeid.status()", "rimeid.status()"),
        ("datetime", "rimeid.decode(1 << 60).time", "rimeid.decode(1 << 60).time"),
        ("logging", "import logging", "rimeid._errors.log('claimed', '')"),
    ],
)
def test_a_fork_during_an_import_leaves_the_child_working(
    place, module, on_thread, in_child
):
    place.run(f"""
        import _signal, os, sys, threading, time, rimeid
        is_loading = threading.Event()
        def hold_up(event, args):
            name = getattr(args[0], "co_filename", "") if event == "exec" else ""
            if name.endswith(("/{module}.py", "/{module}/__init__.py")):
                is_loading.set()
                time.sleep(0.3)
        sys.addaudithook(hold_up)
        threading.Thread(target=exec, args=({on_thread!r}, globals())).start()
        assert is_loading.wait(30)
        if not os.fork():
            _signal.alarm(10)
            {in_child}
            os._exit(0)
        assert os.wait()[1] == 0
    """)
