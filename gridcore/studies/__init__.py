"""Studies built on the simulator: single runs, suite generation, policy evaluation and contingency screening."""
