-- Forget the stored bot id if Telegram has never accepted its token, which may then have been mistyped.
--
-- Args     bot_id
-- Resend   safe
-- Flags    allow-oom
local bot_id, username = unpack(call("HMGET", keys.meta, "bot_id", "username"))
if bot_id == args.bot_id and not username then call("HDEL", keys.meta, "bot_id") end
