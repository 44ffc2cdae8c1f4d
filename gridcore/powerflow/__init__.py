"""The DC power flow on plain arrays: islands, balancing, flows and sensitivities."""
