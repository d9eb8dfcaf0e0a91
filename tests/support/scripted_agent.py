"""An agent for tests, whose task's goal is the Python that it runs."""

import json
import os
import sys
import time
from http.client import HTTPConnection

task = json.load(sys.stdin)


def post(path, **body):
    with open(os.environ["REMIT_TOKEN_FILE"]) as token:  # noqa: PTH123
        headers = {"Authorization": f"Bearer {token.read()}"}
    connection = HTTPConnection(os.environ["REMIT_URL"].removeprefix("http://"))
    connection.request("POST", path, json.dumps(body), headers)
    return json.load(connection.getresponse())


def call(action, **args):
    return post("/v1/calls", action=action, args=args)


def act(verb, **body):
    return post(f"/v1/tasks/{task['id']}/{verb}", **body)


def wait_for(file):
    """Having written its pid beside the file."""
    with open(f"{file}.{os.getpid()}.pid", "w"):  # noqa: PTH123
        pass
    while not os.path.exists(file):  # noqa: PTH110
        time.sleep(0.02)


exec(task["goal"])
