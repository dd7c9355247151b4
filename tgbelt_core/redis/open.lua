-- Store the belt's settings where there are none, and give those in force.
--
-- Args     format, partitions, lane; bot_id and username if known
-- Returns  meta, as a flat list
-- Resend   safe
-- Flags    allow-oom
for _, name in ipairs({ "format", "partitions", "lane", "bot_id" }) do
  if args[name] then call("HSETNX", keys.meta, name, args[name]) end
end
if args.username and call("HGET", keys.meta, "bot_id") == args.bot_id then
  call("HSET", keys.meta, "username", args.username)
end
return call("HGETALL", keys.meta)
