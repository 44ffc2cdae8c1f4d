"""Text for loadings, actions and operators, and the model limitations and glossary."""

from collections.abc import Iterable, Sequence

from gridcore._utils.formatting import format_ids, format_mw, join_with_and
from gridcore.report.theme import is_overloaded
from gridcore.simulation.actions import Action, CloseLine, OpenLine, Redispatch, ShedLoad
from gridcore.simulation.operator import OperatorInfo

MODEL_LIMITATIONS = (
    "Flows are DC power flows. There is no voltage or reactive power, so no voltage collapse.",
    "There are no dynamics: no frequency swing, and no loss of stability. An island is balanced "
    "at once, from its reserve and then by shedding load.",
    "Relays are idealised: they trip on loading alone, and never by mistake. Transformers never "
    "trip. A tick is a step in the order of events, not a length of time.",
    "Load that is lost does not come back, and faulted lines are not repaired.",
    "Where a grid has no usable ratings, they are sized so that it survives any one line outage. "
    "The figures compare operators on a model; they do not forecast a real blackout.",
)
GLOSSARY = {
    "Load": "The power that customers draw, in megawatts (MW). Load that is lost has gone dark.",
    "Bus": "A substation, where lines, generators and customers meet.",
    "Fault": "Damage that takes a line out for good. The incident is its list of faults.",
    "Trip": "A relay switching off a line that carries more than its rating.",
    "Shedding": "Cutting off some customers on purpose, to save the rest.",
    "Tick": "One round: faults strike, then the operator acts, then the relays do.",
    "Floor": "A loss that no operator can get below, even one who knew the faults in advance.",
}


def format_loading(loading_pct: float) -> str:
    """Format a loading in whole percent. An overload below 101% has one decimal, so that it never reads as 100%."""
    is_marginal = is_overloaded(loading_pct) and loading_pct < 101
    return f"{max(loading_pct, 100.1):.1f}%" if is_marginal else f"{loading_pct:.0f}%"


def format_action(action: Action) -> str:
    """Format `action` as an imperative phrase, such as `shed 20 MW at bus 8`."""
    match action:
        case Redispatch():
            return f"set generator {action.gen} to {format_mw(action.mw)}"
        case ShedLoad():
            return f"shed {format_mw(action.mw)} at bus {action.bus}"
        case _:
            return f"{'open' if isinstance(action, OpenLine) else 'close'} line {action.line}"


def format_past_actions(actions: Iterable[Action]) -> str:
    """Format `actions` in the past tense, such as `opened line 3 and shed 20 MW at bus 8`."""
    text = join_with_and(map(format_action, actions))
    # "set" and "shed" are the same in the past tense.
    return text.replace("open line", "opened line").replace("close line", "closed line")


def summarize_actions(actions: Sequence[Action]) -> str:
    """Summarize a non-empty plan by action type, such as `adjusted 2 generators and shed 20 MW`."""
    generator_ids = [action.gen for action in actions if isinstance(action, Redispatch)]
    shed_mw = [action.mw for action in actions if isinstance(action, ShedLoad)]
    switching = [action for action in actions if isinstance(action, OpenLine | CloseLine)]
    parts = [
        generator_ids and f"adjusted {format_ids('generator', generator_ids, 1)}",
        shed_mw and f"shed {format_mw(sum(shed_mw))}",
        switching and (format_past_actions(switching) if len(switching) == 1 else f"switched {len(switching)} lines"),
    ]
    return join_with_and(part for part in parts if isinstance(part, str))


def format_operator_notes(operators: Iterable[OperatorInfo]) -> str:
    """Join the operators' notes, model names and exhausted budgets. Display this wherever the operators are named."""
    notes: list[str | None] = []
    for operator in operators:
        notes += [operator.note, operator.model]
        if usage := operator.usage:
            notes.append("ran out of tokens" if usage.out_of_tokens else None)
            notes.append("ran out of turns" if usage.out_of_turns else None)
    return " · ".join(dict.fromkeys(filter(None, notes)))
