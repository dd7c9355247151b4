from worker_kit.testing.updates import BOT_ID

GROUP = -1001
ANN = {"chat_id": GROUP, "user_id": 7}


def test_a_ban_removes_a_member_until_it_is_lifted(api, call):
    assert call("getChatMember", **ANN)["status"] == "left"
    api.users.write(7, GROUP, "hi", {})
    assert call("getChatMemberCount", chat_id=GROUP) == 2
    call("unbanChatMember", **ANN, only_if_banned=True)
    assert call("getChatMember", **ANN)["status"] == "member"
    call("banChatMember", **ANN)
    notice = api.chats.messages[GROUP][2]
    assert (notice["from"]["id"], notice["left_chat_member"]["id"]) == (BOT_ID, 7)
    assert call("getChatMember", **ANN)["status"] == "kicked"
    call("unbanChatMember", **ANN)
    assert call("getChatMember", **ANN)["status"] == "left"


def test_a_restriction_outlasts_leaving(api, call):
    api.users.move(7, GROUP, inside=True)
    call("restrictChatMember", **ANN, permissions={"can_send_polls": True})
    api.users.move(7, GROUP, inside=False)
    api.users.move(7, GROUP, inside=True)
    member = call("getChatMember", **ANN)
    assert (member["status"], member["can_send_messages"], member["can_send_photos"]) == (
        "restricted",
        True,
        False,
    )
    call("restrictChatMember", **ANN, permissions={name: True for name in member if name.startswith("can_")})
    assert call("getChatMember", **ANN)["status"] == "member"
    assert "only for supergroups" in call("restrictChatMember", chat_id=-5, user_id=7, permissions={})


def test_administrators_and_the_bots_own_rights(api, call):
    api.members.set(GROUP, 8, "creator")
    call("promoteChatMember", **ANN, can_pin_messages=True)
    assert {each["user"]["id"] for each in call("getChatAdministrators", chat_id=GROUP)} == {7, 8, BOT_ID}
    assert call("banChatMember", chat_id=GROUP, user_id=8) == "can't remove chat owner"
    api.members.set(GROUP, BOT_ID, "member")
    api.users.write(9, GROUP, "hi", {})
    assert "not enough rights" in call("banChatMember", chat_id=GROUP, user_id=9)
    assert call("deleteMessage", chat_id=GROUP, message_id=1) == "message can't be deleted"
    call("leaveChat", chat_id=GROUP)
    assert call("getChat", chat_id=GROUP) == "Forbidden: bot is not a member of the supergroup chat"


def test_a_chat_keeps_its_title_and_pin(call):
    call("setChatTitle", chat_id=GROUP, title="Club")
    sent = call("sendMessage", chat_id=GROUP, text="Rules")
    call("pinChatMessage", chat_id=GROUP, message_id=sent["message_id"])
    chat = call("getChat", chat_id=GROUP)
    assert (chat["title"], sent["chat"]["title"], chat["pinned_message"]["text"]) == ("Club", "Club", "Rules")
    call("unpinChatMessage", chat_id=GROUP)
    assert "pinned_message" not in call("getChat", chat_id=GROUP)


def test_a_topic_takes_messages_until_it_is_deleted(api, call):
    assert call("createForumTopic", chat_id=-5, name="News") == "the chat is not a forum"
    thread = call("createForumTopic", chat_id=GROUP, name="News")["message_thread_id"]
    topic = {"chat_id": GROUP, "message_thread_id": thread}
    assert call("sendMessage", **topic, text="hi")["chat"]["is_forum"]
    assert call("sendMessage", chat_id=GROUP, message_thread_id=99, text="hi") == "message thread not found"
    assert [call("closeForumTopic", **topic) for _ in range(2)] == [True, "TOPIC_NOT_MODIFIED"]
    call("deleteForumTopic", **topic)
    assert call("sendMessage", **topic, text="hi") == "message thread not found"
    assert not api.chats.messages[GROUP]


def test_each_scope_has_its_own_commands(call):
    menu, scope = [{"command": "start", "description": "Begin"}], {"type": "all_group_chats"}
    call("setMyCommands", commands=menu, scope=scope)
    assert (call("getMyCommands", scope=scope), call("getMyCommands")) == (menu, [])
    assert call("setMyCommands", commands=[{"command": "Start", "description": "a"}]) == "BOT_COMMAND_INVALID"
    call("deleteMyCommands", scope=scope)
    assert call("getMyCommands", scope=scope) == []
