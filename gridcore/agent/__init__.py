"""The LLM operator: its tools, its policy and the MCP server."""
