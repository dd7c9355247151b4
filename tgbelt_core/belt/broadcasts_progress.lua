-- Give a broadcast's progress, after cancelling it if asked to.
--
-- Args     id, cancel
-- Returns  {status, total, sent, unreached, whether its last output has finished}, or nil if there is none
-- Resend   safe
-- Flags    allow-oom
local key = PREFIX .. "broadcast:" .. args.id
if args.cancel and call("HGET", key, "status") == "running" then
  call("HSET", key, "status", "cancelled")
  call("UNLINK", key .. ":chats")
end
local found = call("HMGET", key, "status", "total", "sent", "ended")
if not found[1] then return nil end
return { found[1], tonumber(found[2]), tonumber(found[3]), call("HLEN", key .. ":unreached"), found[4] and 1 or 0 }
