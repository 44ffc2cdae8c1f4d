"""The coefficients of the planner's objective. The unit of cost is 1 MW of unprotected load lost."""

PROTECTED_WEIGHT = 100.0
# No action controls a firm load or a fixed unit, so the LP changes them only as a last resort.
UNCONTROLLABLE_WEIGHT = 3.0

# Tie-breakers among action sequences with about the same load loss.
ACTION_COST = 0.02
TICK_COST = 0.1
REDISPATCH_COST_PER_MW = 1e-4
# Per reclosable line left open at the end: it weakens the grid for the next fault.
OPEN_LINE_COST = 0.5
# Per reclosable line and intermediate tick: the next fault may occur before the sequence ends.
OPEN_LINE_TICK_COST = 1.0
