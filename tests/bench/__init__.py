"""Run tgbelt and its peers side by side on loopback. `run.sh --help` lists the benchmarks."""
