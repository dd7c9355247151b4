-- Top each broadcast up to a window of outputs, and close those that have ended.
--
-- Args     window
-- Returns  how many broadcasts are under way
-- Resend   safe: a chat leaves the list as its output is added
-- Uses     partitions, window, clock
local KEEP_SECONDS = 30 * 24 * 3600
local ids = call("SMEMBERS", keys.broadcasts)
if not partitions.count or partitions.held() then return #ids end

local function top_up(id, effect, created, room)
  local left = call("LLEN", keys.chats(id))
  for i, chat in ipairs(call("LPOP", keys.chats(id), room) or {}) do
    -- Each chat is a lane of one output, so any partition will do, and they take turns.
    local stream = keys.outputs(partitions.of(left - i))
    local out = call("XADD", stream, "*", "lane", "broadcast:" .. id .. ":" .. chat,
      "kind", "broadcast", "broadcast", id, "to", chat, "since", created, "part", "outcome", "effects", effect)
    window.add(keys.window(id), stream, out)
  end
end

local function close(id, status)
  local key = keys.broadcast(id)
  if status == "running" then call("HSET", key, "status", "finished") end
  call("HSET", key, "ended", clock.redis())
  call("HDEL", key, "effect")
  call("UNLINK", keys.chats(id))
  call("EXPIRE", key, KEEP_SECONDS)
  call("EXPIRE", keys.unreached(id), KEEP_SECONDS)
  call("SREM", keys.broadcasts, id)
end

for _, id in ipairs(ids) do
  local status, effect, created = unpack(call("HMGET", keys.broadcast(id), "status", "effect", "created"))
  local room = args.window - window.unfinished(keys.window(id))
  if status == "running" and room > 0 then top_up(id, effect, created, room) end
  if call("SCARD", keys.window(id)) == 0 then close(id, status) end
end
return #ids
