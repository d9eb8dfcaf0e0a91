"""Runs a rendered pod as a kubelet would: its arguments, variables, volumes, user and read-only
root. Bubblewrap supplies the paths; the machine's /usr stands in for the base image."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import psutil

from tests.helm.chart import ROOT
from tests.support.conda import program

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])
IMAGE_ENV = dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.M))
LIBRARIES = sysconfig.get_path("purelib")
_BASE_IMAGE = ["/usr", "/bin", "/lib", "/lib64", "/etc/ssl", "/etc/hosts", "/etc/alternatives"]


def build_opt_remit(folder):
    """The wheel, from what .dockerignore lets in. Its dependencies are this environment's."""
    context, venv, uv = folder / "context", folder / "venv", Path(sys.executable).with_name("uv")
    context.mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    subprocess.run([uv, "venv", "-q", "--relocatable", "-p", sys.executable, venv], check=True)
    install = ["pip", "install", "-q", "--no-deps", "--compile-bytecode", "-p", venv, context]
    subprocess.run([uv, *install], check=True)
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(LIBRARIES)
    shutil.copy(program("tini", "tini"), venv / "bin")
    return venv


class Node:
    def __init__(self, folder, opt_remit, stored):
        """`stored` has the data of each Secret and ConfigMap, by name, and `identity`'s token."""
        self._folder, self._opt_remit, self.stored, self._pods = folder, opt_remit, stored, []

    def start(self, spec):
        folder = self._folder / f"pod-{len(self._pods)}"
        folder.mkdir()
        (container,) = spec["containers"]
        env = self._environment(container)
        command = [program("bubblewrap", "bwrap"), "--unshare-pid", "--as-pid-1"]
        command += self._mounts(spec, folder)
        command += ["--remount-ro", "/"] * container["securityContext"]["readOnlyRootFilesystem"]
        command += [*_become(spec["securityContext"]), *ENTRYPOINT]
        command += [_expand(argument, env) for argument in container["args"]]
        self._pods.append(pod := Pod(command, env, folder))
        return pod

    def close(self):
        for pod in self._pods:
            pod.kill()

    def _environment(self, container):
        env = {}
        for variable in container["env"]:
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self.stored[source["name"]][source["key"]]
            else:
                env[variable["name"]] = _expand(variable["value"], env)
        return IMAGE_ENV | env

    def _mounts(self, spec, folder):
        for volume in spec["volumes"]:
            self._fill(folder / volume["name"], volume, spec["securityContext"]["fsGroup"])
        mounts = [("--ro-bind", self._opt_remit, "/opt/remit")]
        for mount in spec["containers"][0]["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            mounts.append((kind, folder / mount["name"], mount["mountPath"]))
        mounts += [("--ro-bind-try", path, path) for path in (*_BASE_IMAGE, sys.base_prefix)]
        mounts += [("--ro-bind", LIBRARIES, LIBRARIES)]
        options = ["--dev", "/dev", "--proc", "/proc", "--chdir", "/"]
        for kind, source, target in mounts:  # Bubblewrap's own parent folders are private.
            options += ["--dir", str(Path(target).parent), kind, source, target]
        return options

    def _fill(self, folder, volume, group):
        folder.mkdir()
        folder.chmod(0o777 if "emptyDir" in volume else 0o755)
        holder = volume.get("projected") or volume.get("secret") or {"sources": []}
        for source in holder.get("sources", [{"secret": holder}]):
            (named,) = source.values()
            data = self.stored[named.get("secretName") or named.get("name", "identity")]
            for item in named.get("items") or [{"key": key, "path": key} for key in data]:
                (file := folder / item["path"]).write_text(data[item["key"]])
                file.chmod(holder.get("defaultMode", 0o644))
                if os.geteuid() == 0:
                    os.chown(file, group if "serviceAccountToken" in source else 0, group)


def _become(context):
    user, group = str(context["runAsUser"]), str(context["runAsGroup"])
    if os.geteuid() != 0:
        return ["--unshare-user", "--uid", user, "--gid", group]
    switch = ["setpriv", "--reuid", user, "--regid", group, "--groups", str(context["fsGroup"])]
    return [*switch, "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all"]


def _expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda it: env.get(it[1], it[0]) if it[1] else "$", text)


class Pod:
    def __init__(self, command, env, folder):
        self.folder, self.env = folder, env
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def init(self):
        """Its process 1, which a kubelet signals."""
        (child,) = psutil.Process(self.process.pid).children()
        return child

    def kill(self):
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess, ValueError):
                self.init.kill()
        self.process.wait()
