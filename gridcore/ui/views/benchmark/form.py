"""The form that configures a new evaluation."""

from dataclasses import dataclass

import streamlit as st

from gridcore.grid.catalog import DEFAULT_GRID
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import STANDARD_SUITE, load_standard_suite, parse_suite
from gridcore.simulation.rules import Rules
from gridcore.studies import registry
from gridcore.studies.suite_generation import seeded_suite
from gridcore.ui.components import widgets
from gridcore.ui.components.grid_picker import pick_grid
from gridcore.ui.components.text import capture_errors
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state.scenario_params import make_grid_params
from gridcore.ui.state.tab import make_setter, update_state
from gridcore.ui.state.url import Params
from gridcore.ui.storage import incident_repository
from gridcore.ui.views.benchmark.url_state import NUMBER_FIELDS, SEEDING_FIELDS, SETTING_FIELDS, BenchmarkUrlState

SEEDED_SUITE = "seeded"


@dataclass(frozen=True)
class EvaluationForm:
    """The form's values. `numbers` is keyed like `NUMBER_FIELDS`."""

    grid: Grid
    suite: str
    policies: list[str]
    numbers: dict[str, int]
    robustness: bool

    @property
    def rules(self) -> Rules:
        return Rules(**{name: value for name, value in self.numbers.items() if name in Rules.model_fields})

    @property
    def title(self) -> str:
        if self.suite == SEEDED_SUITE:
            return f"{self.numbers['count']:,} incidents from seed {self.numbers['seed']}"
        return dict(incident_repository.list_suites())[self.suite]

    @property
    def incident_count(self) -> int:
        """The number of incidents, computed without generating a seeded suite."""
        return self.numbers["count"] if self.suite == SEEDED_SUITE else len(self.load_incidents())

    @property
    def llm_policies(self) -> list[str]:
        return [name for name in self.policies if registry.get_policy(name).uses_llm]

    @property
    def params(self) -> Params:
        params: Params = {key: str(value) for key, value in self.numbers.items() if value != NUMBER_FIELDS[key].default}
        params["suite"] = "" if self.suite == STANDARD_SUITE else self.suite
        params["policy"] = [] if self.policies == registry.list_offline_policies() else self.policies
        params["robustness"] = "1" if self.robustness else ""
        params |= make_grid_params(self.grid)
        return {name: value for name, value in params.items() if value}

    def load_incidents(self) -> tuple[Incident, ...]:
        if self.suite != SEEDED_SUITE:
            return incident_repository.get_suite(self.suite)
        count, seed = self.numbers["count"], self.numbers["seed"]
        return tuple(seeded_suite(count, self.grid, first_seed=seed))


def show_evaluation_form(state: BenchmarkUrlState) -> EvaluationForm | None:
    """Show the form without starting an evaluation. Return its values, or None if no suite is selected."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        grid = pick_grid()
        suite = _pick_suite(state, grid)
        numbers = {name: _show_number_field(state, name) for name in SEEDING_FIELDS if suite == SEEDED_SUITE}
        if menu := widgets.show_menu("Upload a suite", icon=":material/upload:"):
            with menu.container(width=320):
                show_file_uploader("A suite's JSON file", _save_suite, _select_uploaded_suite)
    if suite is None:
        st.warning(_explain_missing_suite(state), icon=":material/link_off:")
    policies = _pick_policies(state)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        numbers |= {name: _show_number_field(state, name) for name in SETTING_FIELDS}
        widgets.show_checkbox(
            "Check robustness",
            state.robustness,
            make_setter("robustness"),
            help="Runs it all eight times more, each with one assumption changed.",
        )
    return EvaluationForm(grid, suite, policies, numbers, state.robustness) if suite else None


def _pick_suite(state: BenchmarkUrlState, grid: Grid) -> str | None:
    titles = dict(incident_repository.list_suites()) | {SEEDED_SUITE: "New incidents from seeds"}
    if grid.fingerprint != load_standard_suite()[0].fingerprint:
        del titles[STANDARD_SUITE]
    requested = state.suite or (STANDARD_SUITE if STANDARD_SUITE in titles else SEEDED_SUITE)
    suite = requested if requested in titles else None
    widgets.show_selectbox(
        "Suite",
        titles,
        suite,
        make_setter("suite"),
        placeholder="Choose a suite",
        width=280,
        help=f"`{STANDARD_SUITE}` is for {DEFAULT_GRID} as bundled. Seeds work on any grid.",
    )
    return suite


def _explain_missing_suite(state: BenchmarkUrlState) -> str:
    if state.suite == STANDARD_SUITE:
        return f"`{STANDARD_SUITE}` is for {DEFAULT_GRID} as bundled. Choose another suite."
    return (
        "That suite is not among yours: it is another visitor's, or has changed or been deleted. "
        "Upload its file, or choose another suite."
    )


def _save_suite(data: bytes, name: str) -> str:
    return incident_repository.save_uploaded_suite(parse_suite(data, name), name)


def _select_uploaded_suite(key: str) -> None:
    update_state(suite=key)
    widgets.close_menus()


def _pick_policies(state: BenchmarkUrlState) -> list[str]:
    requested = [name for name in dict.fromkeys(state.policy or registry.list_offline_policies()) if name]
    with capture_errors():
        for name in requested:
            registry.get_policy(name)
    known_names = [name for name in requested if name in registry.get_policies()]
    widgets.show_multiselect(
        "Policies", list(registry.get_policies()), known_names, lambda names: update_state(policy=names or [""])
    )
    return known_names


def _show_number_field(state: BenchmarkUrlState, name: str) -> int:
    field, value = NUMBER_FIELDS[name], getattr(state, name)
    widgets.show_number_input(
        field.label,
        value,
        make_setter(name),
        min_value=field.min_value,
        max_value=field.max_value,
        help=field.help,
        width=170,
    )
    return value
