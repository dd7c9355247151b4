-- Forget the stored bot id if Telegram has never accepted its token, which may then have been mistyped.
--
-- Args     bot_id
-- Resend   safe
-- Flags    allow-oom
local bot = call("HMGET", META, "bot_id", "username")
if bot[1] == args.bot_id and not bot[2] then call("HDEL", META, "bot_id") end
