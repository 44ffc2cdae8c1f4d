from hypothesis import strategies as st

from gridcore.microgrid import TASKS, Action

tasks = st.sampled_from(list(TASKS))
seeds = st.integers(0, 2**64 - 1)
actions = st.builds(
    Action, battery_dispatch=st.floats(-10, 10), load_shed=st.floats(0, 1), switch_cmd=st.integers(0, 3)
)
# `make_replaying_controller` repeats the sequence, so that a short one still drains or fills the battery.
action_sequences = st.lists(actions, min_size=1, max_size=6)


def make_replaying_controller(action_sequence):
    return lambda observation: action_sequence[observation.step % len(action_sequence)]
