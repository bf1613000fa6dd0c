"""Calls that wait, since the only node is taken or its ticks are full."""

import asyncio
import signal
import subprocess
import threading

import pytest

import rimeid

SLOW = "time:41,node:4,seq:4,tick=100ms,epoch=0"


def test_other_threads_run_while_a_call_waits(tmp_path):
    holder, waiter = (rimeid.Generator(store=tmp_path, nodes=range(1)) for _ in "ab")
    first = holder.next_id()
    # If the wait kept the GIL, the node would never be released.
    threading.Timer(0.2, holder.close).start()
    assert waiter.next_id() > first


def test_the_loop_runs_while_coroutines_wait_and_they_can_be_cancelled(tmp_path):
    async def main():
        first = await holder.next_id_async()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(waiter.next_id_async(), 0.1)
        calls = asyncio.gather(*(waiter.next_ids_async(3) for _ in range(200)))
        await asyncio.sleep(0.1)
        await holder.close_async()
        return [first, *(id for batch in await calls for id in batch)]

    holder, waiter = (rimeid.Generator(store=tmp_path, nodes=range(1)) for _ in "ab")
    assert len(set(asyncio.run(main()))) == 601


@pytest.mark.parametrize("call", ["waiter.next_id()", "holder.next_ids(100_000)"])
def test_ctrl_c_interrupts_a_wait(place, call):
    place.write(
        "program.py",
        f"""
        import signal, rimeid
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rimeid.configure(layout="{SLOW}", namespace="a", nodes="0-0", horizon="1h")
        holder, waiter = rimeid.Generator(), rimeid.Generator()
        holder.next_id()
        try:
            print("waiting", flush=True)
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        """,
    )
    with place.start("program.py", stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0] == "interrupted\n"
        finally:
            process.kill()


def test_a_process_that_was_suspended_past_its_lease_goes_on(place):
    place.run("""
        import os, signal, subprocess, rimeid
        rimeid.configure(horizon="300ms")
        first = rimeid.next_id()
        waker = subprocess.Popen(["sh", "-c", f"sleep 1; kill -CONT {os.getpid()}"])
        os.kill(os.getpid(), signal.SIGSTOP)
        assert rimeid.next_id() > first
    """)


def test_daemon_threads_that_wait_at_the_exit_end_quietly(place):
    for _ in range(5):
        place.run("""
            import threading, time, rimeid
            def work():
                while True:
                    rimeid.next_id()
            rimeid.configure(layout="js")
            for _ in range(4):
                threading.Thread(target=work, daemon=True).start()
            rimeid.next_id()
            time.sleep(0.05)
        """)
    assert set(place.leases()) == {True}
