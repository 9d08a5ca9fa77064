"""Loads the PKCS#11 module into the test's own process."""

import itertools
import shutil
from pathlib import Path

from agent import MODULE, Agent
from agent_wire import QUICK
from cryptoki import Module
from service import configure

_numbers = itertools.count()


def load(socket):
    """A copy of its own, as the module keeps its state for as long as the process lives."""
    return Module(shutil.copy(MODULE, Path(f"module-{next(_numbers)}.so").absolute()), socket)


def connect(agent, timeout=30):
    """A session of a new copy."""
    return load(agent.socket).initialize(timeout).open()


def local_agent(text="", *flags, keys=None, **options):
    """An agent with its keys in its own process. The arguments are as for `serve`."""
    return Agent("--config", configure(text, keys), *QUICK, *flags, **options)
