from scripts.bot_api.__main__ import generated


def test_the_generated_files_are_those_of_the_installed_aiogram():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make types`."
