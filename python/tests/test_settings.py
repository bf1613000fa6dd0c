"""No way of giving settings leaves a process on another store than was meant."""

import pytest

import rimeid


@pytest.mark.parametrize("name", ["STORE", "rimeid_store", "claim-timeout", "--node"])
def test_a_setting_has_one_spelling(name):
    with pytest.raises(rimeid.ConfigError, match="lower case"):
        rimeid.Generator(**{name: "1s"})


def test_a_second_configure_changes_only_what_it_names(place):
    place.run("""
        import os, pathlib, rimeid
        rimeid.configure(store=pathlib.Path("store").absolute(), epoch="2024-01-01")
        rimeid.configure(layout="js", node=3)
        assert rimeid.next_id() >> 7 & 31 == 3
        rimeid.configure(node=None, namespace="other", nodes="5-5")
        assert rimeid.next_id() >> 7 & 31 == 5 and not os.path.exists("state")
    """)


def test_a_configure_that_races_with_the_first_id_is_not_lost(place):
    place.run("""
        import pathlib, rimeid
        resolve = rimeid._settings.resolve
        def resolve_and_be_overtaken(own):
            values, rimeid._settings.resolve = resolve(own), resolve
            rimeid.configure(store=pathlib.Path("store").absolute(), nodes="7-7")
            return values
        rimeid._settings.resolve = resolve_and_be_overtaken
        assert rimeid.decode(rimeid.next_id()).node == 7
    """)


def test_the_failure_of_a_call_that_was_given_up_is_not_raised_later(place):
    place.run("""
        import asyncio, contextlib, time, rimeid
        rimeid.configure(namespace="a", nodes="0-0", claim_timeout="200ms")
        with rimeid.Generator() as holder:
            holder.next_id()
            with contextlib.suppress(asyncio.TimeoutError, rimeid.UnavailableError):
                asyncio.run(asyncio.wait_for(rimeid.next_id_async(), 0.02))
            time.sleep(0.6)
        rimeid.next_id()
    """)


def test_with_no_store_ids_and_segments_are_refused_and_ids_can_be_read(place):
    del place.env["RIMEID_STORE"]
    place.run("""
        import os, pytest, rimeid
        assert rimeid.decode(1 << 60).seq == 0
        tickets = rimeid.Segment("tickets", create=1)
        for call in (rimeid.next_id, rimeid.Generator().status, tickets.next_id):
            with pytest.raises(rimeid.ConfigError) as refusal:
                call()
        _, one_machine, several = str(refusal.value).splitlines()
        assert "postgres://" in several and not os.path.exists(".local")
        exec(one_machine.strip())
        assert rimeid.next_id() > 0 and tickets.next_id() == 1
        assert os.path.exists(".local/state/rimeid/ns-_segments")
    """)


def test_a_fixed_node_needs_no_store(place):
    del place.env["RIMEID_STORE"]
    place.run("import rimeid; assert rimeid.Generator(node=9).status().node == 9")


def test_a_second_interpreter_cannot_import_the_package(place):
    out = place.run("""
        import rimeid
        program = '''
        try:
            import rimeid
        except ImportError as error:
            print(error, flush=True)
        '''
        try:
            from _interpreters import create, destroy, run_string
            other = create("legacy")
        except ImportError:
            from _xxsubinterpreters import create, destroy, run_string
            other = create()
        run_string(other, program)
        destroy(other)
        assert rimeid.next_id() < rimeid.next_id()
    """)
    assert "only once in a process" in out
