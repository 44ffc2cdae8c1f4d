import annotationlib
import importlib.util
import inspect
import math
from operator import attrgetter
from pathlib import Path

import altair
import gymnasium
import pytest

import gridcore
from gridcore import microgrid
from gridcore.microgrid import gym
from gridcore.report import briefing, figures

BASELINES = ["no_action", "greedy_shed", "greedy_checked", "redispatch_relief"]
SCORES = """mean_lost_mw worst_lost_mw damage_avoided above_floor_mw at_floor contained made_worse
    benign_damaged protected_lost_mw runs failed refusals"""


def get_attributes(instance, names):
    return {name: attrgetter(name)(instance) for name in names.split()}


def get_parameters(function):
    """Return the keyword names of `function`, and `index:name` for its positional parameters."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters = list(signature.parameters.values())
    names = {each.name for each in parameters if each.kind != each.POSITIONAL_ONLY}
    positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return names | {f"{index}:{name}" for index, name in enumerate(positional)}


def describe_trace(trace):
    counts = {name: len(getattr(trace, name)) for name in ("actions", "trips", "events", "frames")}
    names = "status error label incident.id lost_mw floor_mw lost_by_cause_mw"
    return get_attributes(trace, names) | counts


def get_scores(result):
    summary = result.summary.reset_index().set_index("policy")
    return summary[SCORES.split()].to_dict("index")


@pytest.mark.parametrize("module", [gridcore, microgrid, gym, figures, briefing])
def test_exported_names_and_parameters(module, expected, assert_frozen):
    members = {name: getattr(module, name) for name in expected[module.__name__]}
    assert members.keys() <= set(getattr(module, "__all__", members))
    actual = {n: get_parameters(m) if inspect.isroutine(m) else set() for n, m in members.items()}
    assert_frozen(module.__name__, actual)


def test_grid_builder_is_a_module():
    assert "__main__" in Path(importlib.util.find_spec("gridcore.grid.default").origin).read_text()


def test_exception_types():
    assert issubclass(gridcore.InputError, ValueError)
    assert issubclass(gridcore.InputError, gridcore.GridcoreError)
    with pytest.raises(gridcore.InputError):
        gridcore.run("storm-0", policy="unknown")


def test_constructor_keywords(expected):
    settings = {"model": "m", "max_turns": 3, "token_budget": 9_000, "timeout_seconds": 5}
    for constructor, keywords in [
        (gridcore.Rules, expected["default rules"]),
        (gridcore.ModelSettings, settings | {"max_reply_tokens": 99, "program": "missing"}),
        (gridcore.Incident, {"id": "mine", "grid": "case118", "demand": 1.01, "faults": ()}),
        (gridcore.Fault, {"tick": 1, "line": 33}),
        (gridcore.Redispatch, {"gen": 4, "mw": 5}),
        (gridcore.ShedLoad, {"bus": 106, "mw": 5}),
        (gridcore.OpenLine, {"line": 12}),
        (gridcore.CloseLine, {"line": 12}),
        (gridcore.Plan, {"actions": (gridcore.OpenLine(line=12),), "reason": "Test"}),
        (microgrid.Action, {"battery_dispatch": 2.5, "load_shed": 0.1, "switch_cmd": 1}),
    ]:
        assert get_attributes(constructor(**keywords), " ".join(keywords)) == keywords


def test_default_rules_and_grid(assert_frozen):
    assert_frozen("default rules", gridcore.Rules().model_dump())
    grid = gridcore.load_grid("case118")
    line = grid.line_position(33)
    ends = [grid.buses.id[grid.branches.from_bus[line]], grid.buses.id[grid.branches.to_bus[line]]]
    assert_frozen("case118", [line, *ends, grid.bus_position(106), grid.gen_position(4)])
    assert gridcore.load_grid(grid, ratings="n-1", protected=[4, 17]).notes
    assert grid.model_copy(update={"name": "Copy"}).name == "Copy"


def test_seeded_incidents(assert_frozen):
    kinds, seeds = ("substation", "corridor", "storm", "peak_n1"), (0, 7, 100_061)
    incidents = [gridcore.seeded_incident(kind, seed) for kind in kinds for seed in seeds]
    incidents += [*gridcore.seeded_suite(4, first_seed=500), *gridcore.screened_suite(2, 1)]
    incidents += gridcore.suite("standard")
    rows = [f"{i.id} {i.demand} {[(f.line, f.tick) for f in i.faults]}" for i in incidents]
    assert_frozen("seeded incidents", rows)


def test_situation(assert_frozen):
    situations = []

    def record_situation(situation):
        if situation.overloads and not situations:
            overload = situation.overloads[0]
            option = situation.relief_options(line=overload.line)[0]
            outcome = situation.what_if(plan=[gridcore.ShedLoad(bus=106, mw=42)])
            with pytest.raises(gridcore.PlanRefusedError):
                situation.what_if([gridcore.ShedLoad(bus=5, mw=1)])
            arrays = "loading_pct closed served_mw sheddable_mw island point.flow_mw"
            arrays = get_attributes(situation.state, f"{arrays} point.output_mw point.ceiling_mw")
            situations.append(
                [
                    get_attributes(situation, "tick decisions_left grid.name rules.max_actions"),
                    get_attributes(overload, "line flow_mw rating_mw loading_pct timer"),
                    get_attributes(option, "gen direction effect room_mw output_mw"),
                    {name: float(array[:50].sum()) for name, array in arrays.items()},
                    *(
                        get_attributes(each, "lost_mw protected_lost_mw trips")
                        for each in (outcome.plan, outcome.nothing)
                    ),
                    [outcome.saved_mw, len(situation.events)],
                ]
            )

    trace = gridcore.run("storm-0", policy=gridcore.guarded(record_situation))
    assert trace.error is None
    assert_frozen("situation", situations)


def test_stepping_and_forking(assert_frozen):
    run = gridcore.start(gridcore.Incident(faults=[]))
    run.add_faults([156, 154])
    run.advance()
    overloaded_lines = [overload.line for overload in run.state.overloads]
    run.commit([gridcore.ShedLoad(bus=106, mw=42)])
    while not run.ended:
        run.advance()
    gridcore.fork(run.trace(), tick=1, policy="greedy_shed").save("fork.json")
    assert gridcore.verify("fork.json") == []
    traces = [run.trace(), gridcore.load_trace("fork.json")]
    assert_frozen("stepping", [overloaded_lines, *map(describe_trace, traces)])


def test_standard_suite_scores(assert_frozen):
    scores = get_scores(gridcore.evaluate("standard", [*BASELINES, "planner"], workers=1))
    # HiGHS may choose another optimum.
    assert scores.pop("planner")["mean_lost_mw"] == pytest.approx(75.7, rel=0.05)
    assert_frozen("standard", scores)


def test_screening(assert_frozen):
    result = gridcore.screen(2)
    actual = get_attributes(result, "count damaging mean_lost_mw mean_interval_mw")
    actual["worst"] = gridcore.run(result.incident(result.worst[0])).lost_mw
    actual["columns"] = [set(result.by_line_over(100)), set(result.exceedance)]
    assert_frozen("screening", actual | {"keys": set(result.to_dict())})


def test_reports():
    traces = [gridcore.run("incident.json")]
    chart = altair.Chart(altair.Data(values=[{"x": 1}])).mark_point().encode(x="x:Q")
    assert b"<svg" in figures.map_image(traces, fmt="svg", mode="dark", close_up=True)
    assert b"<svg" in figures.chart_image(chart, fmt="svg")
    assert figures.replay_gif([gridcore.run("substation-0")]).startswith(b"GIF8")
    assert b"Winter report" in briefing.briefing(traces, title="Winter report")


def test_microgrid(assert_frozen):
    def halve_gap(observation):
        return {"battery_dispatch": (observation.load_mw - observation.solar_mw) / 2}

    microgrid.play("load_balance", halve_gap, seed=7).save("halved.json")
    controllers = [halve_gap, "do_nothing", "random", "battery_only", "rule", "optimal"]
    result = microgrid.evaluate(20, controllers, ["load_balance"])
    assert result.comparison("load_balance", "halve_gap", "do_nothing").significant
    observation, reward = microgrid.Microgrid("fault_recovery", seed=7).step({"load_shed": 0.1})
    actual = {"score": microgrid.load_episode("halved.json").score, "reward": reward}
    actual["summary"] = {r.controller: [r.mean_score, r.low, r.high] for r in result.summary}
    actual["observation"] = {name: getattr(observation, name) for name in observation.model_dump()}
    assert_frozen("microgrid", actual | {"tasks": set(microgrid.TASKS)})
    assert gym.features(observation).shape == (12,)
    assert gym.decode([0.5, 0, 0, 0, 0]).battery_dispatch == 5


@pytest.mark.parametrize("name", ["LoadBalance", "FaultRecovery", "OptimalDispatch"])
def test_gymnasium_environment(name, assert_frozen):
    environment = gymnasium.make(f"gridcore/{name}-v0")
    _, reset_info = environment.reset(seed=7)
    features, reward, *_, info = environment.step([0.25, 0, 0, 0, 0])
    assert_frozen(name, [set(reset_info), features.tolist(), reward, set(info)])


def test_additions_since_the_release():
    def raise_error(situation):
        raise RuntimeError

    for function in (gridcore.run, gridcore.fork, gridcore.evaluate):
        assert "decision_timeout" in get_parameters(function)
    result = gridcore.evaluate(["storm-0"], ["no_action", raise_error], decision_timeout=math.inf)
    assert (list(result.ranking), list(result.unranked)) == (["no_action"], ["raise_error"])
    assert sorted(result.summary["unranked"]) == [False, True]
    assert len(result.failures) == 1
    stored = gridcore.load_evaluation("evaluation.json")
    trace = stored.trace(incident="storm-2", policy="redispatch_relief", repeat=0, grid="case118")
    assert trace.lost_mw == pytest.approx(525, abs=0.5)
    assert gridcore.ModelSettings(key="test-key").key is not None
    controller = microgrid.Controller.of(lambda _: {}, decision_timeout=5)
    assert microgrid.play("load_balance", controller).score > 0
    assert microgrid.load_episode("episode.json").fault_blocks_battery is False


def test_bundled_replays(assert_frozen):
    paths = sorted((Path(__file__).parents[2] / "replays").glob("*.json.gz"))
    assert [gridcore.verify(path) for path in paths] == [[]] * len(paths)
    assert_frozen("replays", {p.name: describe_trace(gridcore.load_trace(p)) for p in paths})


@pytest.mark.parametrize("pattern", ["trace.json.gz", "home/traces/*.gz", "home/recent/*.gz"])
def test_stored_trace(pattern, assert_frozen):
    [path] = Path().glob(pattern)
    assert gridcore.verify(path) == []
    assert_frozen(pattern, describe_trace(gridcore.load_trace(path)))


def test_stored_incident_and_suite(assert_frozen):
    incidents = [gridcore.load_incident("incident.json"), *gridcore.suite("suite.json")]
    assert_frozen("stored incidents", [describe_trace(gridcore.run(each)) for each in incidents])


@pytest.mark.parametrize("path", ["evaluation.json", "evaluation"])
def test_stored_evaluation(path, assert_frozen):
    result = gridcore.load_evaluation(path)
    comparison = result.compare("redispatch_relief", "no_action")
    assert "no_action" in comparison.sentence
    assert result.robustness and not result.failures
    fields = "wins ties losses saved_mw low_mw high_mw p_value real"
    tables = (result.summary, result.by_kind, result.runs)
    actual = {"scores": get_scores(result), "comparison": get_attributes(comparison, fields)}
    actual["tables"] = [[len(table), set(table.reset_index())] for table in tables]
    actual["record_count"] = len(list(result.records()))
    assert_frozen("stored evaluation", actual | {"ranking": list(result.ranking)})
    result.save(path="copy.json")
    assert get_scores(gridcore.load_evaluation("copy.json")) == actual["scores"]


@pytest.mark.parametrize("pattern", ["episode.json", "home/episodes/*.json", "home/*drafts/*.gz"])
def test_stored_episode(pattern, assert_frozen):
    [path] = Path().glob(pattern)
    episode = microgrid.load_episode(path)
    rewards = [step.reward for step in episode.steps]
    assert_frozen(pattern, [episode.task, episode.seed, episode.score, len(rewards), sum(rewards)])
