import pytest

from tgbelt_cli.commands.chat_list import read

CHATS = ["1234567890", "-1001234567890", "@news"]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("1234567890\n-1001234567890\n@news", None),
        ("# Subscribers, May\r\n\r\n 1234567890 \r\n-1001234567890\r\n@News\r\n@news\r\n\r\n", None),
        ("1234567890,\r-1001234567890,\r@news,\r", None),
        ("id\n1234567890.0\n\u22121001234567890\n@news\n", None),
        ('id,name,Chat ID\n1,"Doe, J",1234567890\n2,"a\nb",-1001234567890\n3,x,@news\n,,\n', None),
        ("sep=;\nChats;\n;\nname;chat_id\nA, B;1.234.567.890\nC;'-1001234567890\nD;@news\nE;\n", None),
        ('#\ttelegram_id\n1\t="1234567890"\n#\ttelegram_id\n2\t-1 001 234 567 890\n3\t@news\n', None),
        ("user_id,chat_id\n1,1234567890\n2,-1001234567890\n3,@news\n", "chat_id"),
        ("Ann;1234567890\nChat;-1001234567890\nCy;@news\n", "2"),
        ("Абонент\n1234567890\n-1001234567890\n@news\n", "1"),
        ("Report\nn,Абонент\n1,1234567890\n2,-1001234567890\n3,@news\n", "абонент"),
    ],
)
def test_lists_as_people_save_them(text, column):
    assert read(text, column).chats == CHATS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chat_id\n7\n1.23E+09\n", r"line 3: '1.23E\+09' .* rounded"),
        ("name;chat_id\nAnn;1,23E+09\n", "line 2: .* rounded"),
        ("user_id,chat_id\n1,2\n", "line 1: columns 1 .* and 2 .* --column"),
        ("id,name\n1,Ann\n", "line 1: .* --column"),
        ("1,1234567890\n2,1234567891\n", "line 1: .* --column"),
        ("phone\n4915112345678\n", "line 1: 'phone' .* --column 1"),
        ("7\n+4915112345678\n", "line 2"),
        ("7\n1.234\n", "line 2"),
        ("7\n1,234,567\n", "line 2: it has 3 cells"),
        ("7\n8\nchat_id\n9\n", "line 3"),
        ("name,chat_id\nDoe,5,1234567890\n", "line 2: it has 3 cells"),
        ('chat_id,name\n7,"Ann\n8,Bob\n', "line 2: its quotes"),
        ("name,chat_id\nAnn,7\nBob,8\nTotal,15\n", "line 4: .* totals"),
        ("7\0\n\0", "--encoding"),
        ("chat_id\n", "no chats"),
        ("", "no chats"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)
