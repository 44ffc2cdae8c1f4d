"""The built-in controllers, by name."""

import math

from gridcore.errors import make_unknown_name_error
from gridcore.microgrid import baselines, optimiser
from gridcore.microgrid.controllers import LLM_CONTROLLER_NAME, Controller, ControllerLike
from gridcore.microgrid.llm import make_llm_controller

OFFLINE_CONTROLLERS = {
    name: Controller.of(function, name, summary, decision_timeout=math.inf)
    for name, function, summary in (
        ("do_nothing", baselines.do_nothing, "Leaves everything alone."),
        ("random", baselines.act_randomly, "Sets the battery, curtailment and switches at random."),
        ("battery_only", baselines.follow_imbalance, "The battery follows the imbalance; isolates and restores."),
        (
            "rule",
            baselines.follow_imbalance_and_curtail,
            "As battery_only, and curtails what the battery cannot cover.",
        ),
        ("optimal", optimiser.act_optimally, "Plans ahead, and spends the charge where it earns the most."),
    )
}


def resolve_controller(controller: ControllerLike) -> Controller:
    """Return the `Controller` for a built-in name, a decision function or a `Controller`."""
    if isinstance(controller, Controller):
        return controller
    if callable(controller):
        return Controller.of(controller)
    if controller == LLM_CONTROLLER_NAME:
        return make_llm_controller()
    if controller not in OFFLINE_CONTROLLERS:
        raise make_unknown_name_error("controller", controller, [*OFFLINE_CONTROLLERS, LLM_CONTROLLER_NAME])
    return OFFLINE_CONTROLLERS[controller]
