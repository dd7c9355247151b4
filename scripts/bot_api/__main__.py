from pathlib import Path

from scripts.bot_api import stubs, table

ROOT = Path(__file__).parents[2]


def generated() -> dict[Path, str]:
    """What each generated file should hold."""
    facts = table.read()
    return {
        ROOT / "tgbelt_core/telegram/spec.json": table.render(facts),
        ROOT / "worker_kit/types.py": stubs.types(facts),
        ROOT / "worker_kit/api/methods.pyi": stubs.methods(facts),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
