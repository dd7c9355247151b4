-- Give a broadcast's progress, after cancelling it if asked to.
--
-- Args     id, cancel
-- Returns  {status, total, sent, unreached, whether its last output has finished}, or nil if there is none
-- Resend   safe
-- Flags    allow-oom
local key = keys.broadcast(args.id)
if args.cancel and call("HGET", key, "status") == "running" then
  call("HSET", key, "status", "cancelled")
  call("UNLINK", keys.chats(args.id))
end
local status, total, sent, ended = unpack(call("HMGET", key, "status", "total", "sent", "ended"))
if not status then return nil end
return { status, tonumber(total), tonumber(sent), call("HLEN", keys.unreached(args.id)), ended and 1 or 0 }
