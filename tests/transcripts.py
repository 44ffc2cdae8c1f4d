"""Traces with tool-call transcripts, including one with injection payloads in every text field."""

import gridcore
from gridcore.agent.session import OperatorSession
from gridcore.agent.tools import AgentFeatures
from gridcore.simulation.operator import OperatorInfo

HOSTILE_TEXT = '=1+1 <img src=x onerror="alert(1)"> **bold** [a](http://a.invalid) </script><!-- {{7*7}}'
SHED = {"type": "shed_load", "bus": 26, "mw": 20}


def make_transcript_trace(name="stand-in", text="Nothing helps.", incident_id="storm-0"):
    """Return the trace of a scripted client that queries the grid, makes invalid calls and commits no plan."""
    incident = gridcore.start("storm-0").incident.model_copy(update={"id": incident_id})
    operator = OperatorInfo(name=name, kind="mcp", note=f"scripted: {text}")
    session = OperatorSession(gridcore.start(incident), operator, AgentFeatures(), save_trace=lambda trace: None)
    session.call_tool("get_grid_state", {})
    session.call_tool("relief_options", {"line": 169})
    session.call_tool(text, {"line": text})
    session.call_tool("what_if", {"actions": [SHED], "reason": text})
    session.call_tool("apply_actions", {"actions": [SHED | {"bus": 5}]})
    while not session.simulator.ended:
        session.call_tool("done", {"reason": text})
    return session.get_trace()


def make_hostile_trace():
    return make_transcript_trace(HOSTILE_TEXT, HOSTILE_TEXT, HOSTILE_TEXT)
