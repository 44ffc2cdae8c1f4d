"""The cascade simulation: state, actions, protection relays and the tick loop."""
