"""Run by the OpenEnv environment's interpreter: send actions, and print the replies as JSON."""

import json
import sys

from openenv import GenericEnvClient

request = json.load(sys.stdin)
with GenericEnvClient(base_url=request["url"]).sync() as client:
    start = client.reset(**request["reset"]).observation
    replies = []
    for action in request["actions"]:
        try:
            result = client.step(action)
            replies.append([result.observation, result.reward, result.done])
        except RuntimeError as error:
            replies.append(str(error))
    json.dump({"start": start, "replies": replies, "state": client.state()}, sys.stdout)
