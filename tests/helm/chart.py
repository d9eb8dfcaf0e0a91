import json
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.conda import program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
PRODUCTION = CHART / "examples" / "production-values.yaml"


def template(values, base=PRODUCTION):
    """`helm template`, with these values over those of the file `base`."""
    command = [program("kubernetes-helm", "helm"), "template", "remit", CHART, "-n", "remit"]
    command += ["-f", base] if base else []
    return subprocess.run(
        [*command, "-f", "-"], input=json.dumps(values), capture_output=True, text=True
    )


def render(values, base=PRODUCTION):
    done = template(values, base)
    assert done.returncode == 0, done.stderr
    return list(YAML(typ="safe").load_all(done.stdout))


def only(kind, objects):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def pod_of(workload):
    return workload["spec"]["template"]["spec"]
