-- Store the belt's settings where there are none, and give those in force.
--
-- Args     create, format, partitions, lane; bot_id and username if known; role, if it is one that has a token
-- Returns  meta, as a flat list
-- Resend   safe
-- Flags    allow-oom
local REFUSAL_SECONDS = 600
for _, name in ipairs(args.create and { "format", "partitions", "lane", "bot_id" } or {}) do
  if args[name] then call("HSETNX", keys.meta, name, args[name]) end
end
local is_its_bot = call("HGET", keys.meta, "bot_id") == args.bot_id
if args.username and is_its_bot then call("HSET", keys.meta, "username", args.username) end
-- The process will refuse to start, and whoever runs this belt may never see its log.
if args.role and not is_its_bot then
  call("SET", keys.refused, "a " .. args.role .. " with the token of bot " .. args.bot_id, "EX", REFUSAL_SECONDS)
end
return call("HGETALL", keys.meta)
