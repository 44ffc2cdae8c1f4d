"""Charts, diagrams, tables and text for microgrid episodes and evaluations."""
