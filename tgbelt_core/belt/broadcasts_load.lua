-- Store a piece of a broadcast's list, and start the broadcast with the last piece.
--
-- Until then all of it expires, so that a client that dies midway leaves nothing and has sent nothing.
--
-- Args     id, load (names this attempt), offset, chats, total, method, effect (JSON up to the chat id)
-- Returns  "loaded"; "exists" if a broadcast of this id has been started; "expired" if earlier pieces are gone
-- Resend   safe: a piece is added only at its own offset
local key = PREFIX .. "broadcast:" .. args.id
local list = key .. ":load:" .. args.load
if call("EXISTS", key) == 1 then
  call("UNLINK", list)
  return "exists"
end
local length = call("LLEN", list)
if length < args.offset then return "expired" end
if length == args.offset then call("RPUSH", list, unpack(args.chats)) end
call("EXPIRE", list, 3600)

if args.offset + #args.chats == args.total then
  call("RENAME", list, key .. ":chats")
  call("PERSIST", key .. ":chats")
  call("HSET", key, "status", "running", "created", clock(), "total", args.total, "sent", 0,
    "method", args.method, "effect", args.effect)
  call("SADD", PREFIX .. "broadcasts", args.id)
end
return "loaded"
