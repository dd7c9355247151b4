-- Store a piece of a broadcast's list, and start the broadcast with the last piece.
--
-- Until then all of it expires, so that a client that dies midway leaves nothing and has sent nothing.
--
-- Args     id, attempt (names this one), offset, chats, total, method, effect (an output's effects, with no chat)
-- Returns  "loaded"; "exists" if a broadcast of this id has been started; "expired" if earlier pieces are gone
-- Resend   safe: a piece is added only at its own offset
-- Uses     clock
local key, list = keys.broadcast(args.id), keys.loading(args.id, args.attempt)
if call("EXISTS", key) == 1 then
  call("UNLINK", list)
  return "exists"
end
local length = call("LLEN", list)
if length < args.offset then return "expired" end
if length == args.offset then call("RPUSH", list, unpack(args.chats)) end
call("EXPIRE", list, 3600)

if args.offset + #args.chats == args.total then
  call("RENAME", list, keys.chats(args.id))
  call("PERSIST", keys.chats(args.id))
  call("HSET", key, "status", "running", "created", clock.redis(), "total", args.total, "sent", 0,
    "method", args.method, "effect", args.effect)
  call("SADD", keys.broadcasts, args.id)
end
return "loaded"
