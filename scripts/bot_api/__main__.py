from pathlib import Path

from scripts.bot_api import table

(Path(__file__).parents[2] / "tgbelt_core/telegram/spec.json").write_text(table.render(table.read()))
