"""`rimeid.pydantic.Id`, by itself and in FastAPI."""

import signal
import socket

import pytest
from conftest import eventually
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel, TypeAdapter, ValidationError

from rimeid.pydantic import Id

ID = 926437112591036459
BAD = [str(ID), "1.5", "7.0", "NaN", "1e999", "true", "-1", '"x"', '"７"', '""']
BAD += [f'"{2**63}"', '"' + "9" * 5000 + '"', '"\\ud800"', "[]"]


class Order(BaseModel):
    id: Id


app = FastAPI()


@app.post("/{other}")
def echo(other: Id, order: Order) -> list[Order]:
    return [order, Order(id=other)]


def test_it_is_an_int_in_python_and_a_string_in_json():
    order = Order(id=ID)
    assert order.model_dump() == {"id": ID}
    assert order.model_dump_json() == f'{{"id":"{ID}"}}'
    assert Order.model_validate_json(order.model_dump_json()) == order
    assert Order.model_validate_json('{"id": 7}').id == 7
    for mode in "validation", "serialization":
        assert (
            Order.model_json_schema(mode=mode)["properties"]["id"]["type"] == "string"
        )
    either = TypeAdapter(list[Id | Order | None])
    assert either.dump_python([7, order, None], mode="json") == [
        "7",
        {"id": str(ID)},
        None,
    ]
    reply = TestClient(app).post(f"/{ID + 1}", json={"id": str(ID)})
    assert reply.json() == [{"id": str(ID)}, {"id": str(ID + 1)}]
    assert TestClient(app).post(f"/{2**63}", json={"id": "1"}).status_code == 422


@pytest.mark.parametrize("bad", BAD, ids=range(len(BAD)))
def test_what_may_be_rounded_or_does_not_fit_is_refused(bad):
    body, headers = f'{{"id": {bad}}}', {"content-type": "application/json"}
    with pytest.raises(ValidationError):
        Order.model_validate_json(body)
    assert TestClient(app).post("/1", content=body, headers=headers).status_code == 422


def test_a_string_that_is_no_id_is_told_what_it_must_be():
    with pytest.raises(ValidationError, match="string of digits"):
        Order(id="abc")


def test_uvicorn_releases_its_node_on_sigterm(place):
    place.write(
        "app.py", "import fastapi, rimeid\napp = fastapi.FastAPI()\nrimeid.next_id()"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        server = place.start("-m", "uvicorn", "app:app", f"--fd={fd}", pass_fds=[fd])
        try:
            with socket.create_connection(listener.getsockname(), 60) as client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert client.recv(4) == b"HTTP"
            assert place.leases() == [False]
            server.terminate()
            eventually("the end", lambda: server.poll() == -signal.SIGTERM)
        finally:
            server.kill()
    assert place.leases() == [True]
