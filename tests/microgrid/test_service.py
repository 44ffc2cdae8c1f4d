"""The real `gridcore microgrid serve`, on loopback."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from threading import Barrier

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance
from websockets.sync.client import connect

from benchmarks.microgrid import serve_microgrid
from gridcore.errors import InputError
from gridcore.microgrid import TASKS, Microgrid, Observation, play
from gridcore.microgrid.service.app import run_server
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks

OPENENV_PYTHON = Path(__file__).parents[2] / ".venv-openenv/bin/python"


@pytest.fixture(scope="module")
def address():
    with serve_microgrid() as server_address:
        yield server_address


def send_request(address, route, body=None, status=200, method="POST"):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, route, data)
        reply = connection.getresponse()
        text = reply.read()
    assert reply.status == status, text
    return text if status == 413 else json.loads(text)


def get_json(address, route, status=200):
    return send_request(address, route, None, status, "GET")


def assert_service_matches(address, episode, after_reset=lambda: None):
    observation = send_request(address, "/reset", {"task": episode.task, "seed": episode.seed, "new_episode": True})
    id_field = {"episode_id": observation.pop("episode_id")}
    assert observation == dict(episode.start)
    after_reset()
    for step in episode.steps:
        reply = send_request(address, "/step", dict(step.action) | id_field)
        assert (reply["observation"], reply["reward"]) == (dict(step.observation), step.reward)
        assert reply["done"] == step.observation.done
    assert send_request(address, "/grader", id_field) == {
        "task": episode.task,
        "score": episode.score,
        "success": episode.score >= 0.5,
        "steps": len(episode.steps),
        "rewards": [step.reward for step in episode.steps],
    }


def test_default_episode_requires_a_reset_and_is_shared():
    with serve_microgrid() as address:
        for route, method in (("/step", "POST"), ("/grader", "POST"), ("/state", "GET")):
            assert "Call reset first" in send_request(address, route, None, 409, method)["error"]
        observation = send_request(address, "/reset")
        assert observation.keys() == Observation.model_fields.keys() and observation["task"] == "load_balance"
        assert send_request(address, "/step", {})["observation"] == get_json(address, "/state") != observation


def test_health_tasks_metadata_and_schema_routes(address):
    assert get_json(address, "/health") == {"status": "healthy"}
    listed_tasks = get_json(address, "/tasks")["tasks"]
    assert [(task["id"], task["max_steps"]) for task in listed_tasks] == list(zip(TASKS, (20, 30, 40), strict=True))
    assert get_json(address, "/") == get_json(address, "/metadata")
    assert get_json(address, "/metadata")["name"] == "gridcore-microgrid"
    schemas = get_json(address, "/schema")
    assert schemas["action"]["properties"]["battery_dispatch"]["maximum"] == 10
    assert "battery_soc" in schemas["observation"]["required"]


@settings(max_examples=15)
@given(task=tasks, seed=seeds, action_sequence=action_sequences)
def test_episode_matches_the_python_api(address, task, seed, action_sequence):
    assert_service_matches(address, play(task, make_replaying_controller(action_sequence), seed))


def test_fifty_concurrent_clients_have_separate_episodes(address):
    episodes = [play(list(TASKS)[seed % 3], "random", seed) for seed in range(50)]
    barrier = Barrier(50, timeout=60)
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda episode: assert_service_matches(address, episode, barrier.wait), episodes))


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/step", {"battery_dispatch": 11}, 422, "battery_dispatch: Input should be less"),
        ("/step", b'{"battery_dispatch": NaN}', 422, "battery_dispatch: Input should be a finite"),
        ("/step", b'{"load_shed": 1e999}', 422, "load_shed: Input should be a finite"),
        ("/step", {"action": {"switch_cmd": 4}}, 422, "action.switch_cmd"),
        ("/step", {"action": {}, "load_shed": 1}, 422, "not both"),
        ("/step", {"batery_dispatch": 1}, 422, "batery_dispatch: Unknown field"),
        ("/step", b"{", 422, "Invalid JSON"),
        ("/step", b'{"\\ud800": 1}', 422, "Invalid JSON"),
        ("/step", b"\xff\xfe", 422, "Invalid JSON"),
        ("/step", b"[" * 9_000, 422, "Invalid JSON"),
        ("/step", {"episode_id": "nobody"}, 404, "no episode 'nobody'"),
        ("/step?episode_id=", {}, 404, "no episode ''"),
        ("/step?episode_id=a", {"episode_id": "b"}, 422, "different values"),
        ("/reset", {"task": "easy"}, 422, "Unknown task 'easy'"),
        ("/reset", {"seed": -1}, 422, "seed"),
        ("/reset", {"episode_id": "nobody"}, 404, "no episode"),
        ("/grader", {"task": "fault_recovery"}, 422, "task is 'load_balance'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_request_names_its_cause_and_leaves_the_state_unchanged(address, route, body, status, cause):
    observation = send_request(address, "/reset", {"seed": 4})
    assert cause in send_request(address, route, body, status)["error"]
    assert get_json(address, "/state") == observation
    assert send_request(address, "/step", {})["reward"] == Microgrid(seed=4).step({})[1]


def test_step_after_the_end_and_oversized_body_are_rejected(address):
    send_request(address, "/reset")
    last_reply = [send_request(address, "/step", {"action": {"load_shed": 0.3}}) for _ in range(20)][-1]
    assert "ended after its 20 steps" in send_request(address, "/step", {}, 409)["error"]
    send_request(address, "/reset", b" " * 70_000, 413)
    assert get_json(address, "/state") == last_reply["observation"]


def test_grader_counts_missing_steps_as_zero_and_ignores_client_rewards(address):
    episode_id = send_request(address, "/reset", {"seed": 1, "new_episode": True})["episode_id"]
    reward = send_request(address, f"/step?episode_id={episode_id}", {"battery_dispatch": 2})["reward"]
    grade = send_request(address, f"/grader?episode_id={episode_id}", {"rewards": [1] * 20})
    assert (grade["score"], grade["success"], grade["rewards"]) == (reward / 20, False, [reward])
    assert send_request(address, "/reset", {"episode_id": episode_id})["episode_id"] == episode_id
    assert get_json(address, f"/state?episode_id={episode_id}")["step"] == 0


def test_openenv_client_runs_an_episode(address):
    if not OPENENV_PYTHON.exists():
        fail_or_skip = pytest.fail if os.environ.get("CI") else pytest.skip
        fail_or_skip("The OpenEnv client has its own environment, which `make test` creates.")
    episode = play("fault_recovery", "rule", 11)
    request = {
        "url": f"http://{address}",
        "reset": {"task": "fault_recovery", "seed": 11},
        "actions": [{"load_shed": 3}, *(dict(step.action) for step in episode.steps)],
    }
    output = subprocess.check_output(
        [OPENENV_PYTHON, "-P", Path(__file__).with_name("openenv_client.py")], input=json.dumps(request).encode()
    )
    result = json.loads(output)
    error, *replies = result["replies"]
    assert result["start"] == dict(episode.start) and "load_shed" in error
    assert replies == [[dict(step.observation), step.reward, step.observation.done] for step in episode.steps]
    assert result["state"]["step_count"] == 30


def test_websockets_have_separate_episodes_and_stay_open_after_invalid_messages(address):
    def send_message(socket, message):
        socket.send(message if isinstance(message, str | bytes) else json.dumps(message))
        return json.loads(socket.recv(60))["data"]

    url = f"ws://{address}/ws"
    with connect(url, proxy=None) as first_socket, connect(url, proxy=None) as second_socket:
        send_message(first_socket, {"type": "reset"})
        assert "Call reset first" in send_message(second_socket, {"type": "step"})["message"]
        nan_message = '{"type": "step", "data": {"load_shed": NaN}}'
        for payload in ("{", b"\xff", "[]", nan_message, {"type": "go"}, {"type": "reset", "data": {"task": 1}}):
            assert send_message(first_socket, payload)["code"] == "VALIDATION_ERROR"
        assert send_message(first_socket, {"type": "step"})["observation"]["step"] == 1
        episode_id = send_message(first_socket, {"type": "state"})["episode_id"]
        first_socket.send('{"type": "close"}')
        assert list(first_socket) == []
    get_json(address, f"/state?episode_id={episode_id}", 404)


@pytest.mark.parametrize("route", ["/reset", "/step", "/state", "/grader", "/tasks", "/health", "/metadata", "/schema"])
def test_schemathesis_finds_no_server_error(address, route):
    api = schemathesis.openapi.from_url(f"http://{address}/openapi.json")
    (operation,) = api[route].values()
    cases = operation.as_strategy()
    if route in ("/reset", "/step", "/grader"):
        cases |= operation.as_strategy(schemathesis.GenerationMode.NEGATIVE)
    send_request(address, "/reset", {"task": "optimal_dispatch"})

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(cases)
    def check_case(case):
        case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])

    check_case()


def test_port_in_use_raises_input_error(address):
    with pytest.raises(InputError, match=r"Cannot listen on 127\.0\.0\.1.*in use"):
        run_server("127.0.0.1", int(address.partition(":")[2]), print)
