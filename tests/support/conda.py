import asyncio
import sys
from pathlib import Path

from core.cluster_binaries import install_from_conda_forge


def installed(package):
    """Where it is, once it has been installed from conda-forge beside this environment."""
    prefix = Path(sys.prefix, "conda-forge", package)
    if not (prefix / "installed").exists():
        prefix.parent.mkdir(exist_ok=True)
        asyncio.run(install_from_conda_forge(package, prefix))
        (prefix / "installed").touch()
    return prefix


def program(package, name):
    return str(installed(package) / "bin" / name)
