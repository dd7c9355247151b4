-- Store the belt's settings where there are none, and give those in force.
--
-- Args     format, partitions, lane; bot_id and username if known
-- Returns  meta, as a flat list
-- Resend   safe
-- Flags    allow-oom
for _, name in ipairs({ "format", "partitions", "lane", "bot_id" }) do
  if args[name] then call("HSETNX", META, name, args[name]) end
end
if args.username and call("HGET", META, "bot_id") == args.bot_id then
  call("HSET", META, "username", args.username)
end
return call("HGETALL", META)
