"""The LLM client shared by the grid agent and the microgrid controller."""
