"""`python hurried.py JSON ARGS`: the `tgbelt` command with constants changed, to make minutes seconds."""

import importlib
import json
import sys

from tgbelt_cli.main import main

for name, value in json.loads(sys.argv.pop(1)).items():
    module, _, constant = name.rpartition(".")
    assert hasattr(importlib.import_module(module), constant), name
    setattr(sys.modules[module], constant, value)
main()
