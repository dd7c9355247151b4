from tgbelt_core.telegram.spec import METHODS, OBJECTS, SCALARS, UNIONS, ListOf
from tgbelt_core.telegram.updates import KINDS


def names_in(alternatives):
    for each in alternatives:
        yield from names_in(each.item) if isinstance(each, ListOf) else [each]


def test_the_table_gives_parameters_results_and_unions():
    send = METHODS["sendmessage"]
    assert (send.name, send.required, send.result) == ("sendMessage", ("chat_id", "text"), ("Message",))
    assert send.fields["chat_id"] == ("int", "str")
    assert METHODS["getchatadministrators"].result == (ListOf(("ChatMember",)),)
    assert OBJECTS["InlineKeyboardMarkup"].fields["inline_keyboard"] == (
        ListOf((ListOf(("InlineKeyboardButton",)),)),
    )
    assert OBJECTS["Message"].fields["from"] == ("User",)
    assert "ChatMemberLeft" in UNIONS["ChatMember"]
    assert OBJECTS["ChatMemberLeft"].constants == {"status": "left"}


def test_every_type_that_the_table_names_is_in_it():
    used = [kind for shape in (*METHODS.values(), *OBJECTS.values()) for kind in shape.fields.values()]
    used += [*UNIONS.values(), *(method.result for method in METHODS.values())]
    assert all(used)
    assert {name for kind in used for name in names_in(kind)} <= {*SCALARS, *OBJECTS, *UNIONS}


def test_the_kinds_of_update_are_those_of_the_table():
    assert {"update_id", *KINDS} == set(OBJECTS["Update"].fields)
