-- Raise the belt's format, unless a worker or a dispatcher that would misread it is running.
--
-- A process raises the format before it joins, so while the old number stands, every member is of an
-- earlier release. Silent ones are expelled: if they wake, they look at the format again, and stop.
--
-- Args     format
-- Returns  the name of a live member of an earlier release, or nil once the format is raised
-- Resend   safe
-- Flags    allow-oom
-- Uses     clock
if (tonumber(call("HGET", keys.meta, "format")) or args.format) >= args.format then return nil end

local now, silent = clock.redis(), {}
for _, group in ipairs({ "workers", "dispatchers" }) do
  for _, name in ipairs(call("SMEMBERS", keys.members(group))) do
    local beat, lease = unpack(call("HMGET", keys.member(name), "beat", "lease"))
    if beat and math.abs(now - beat) <= tonumber(lease) then return name end
    silent[name] = group
  end
end
for name, group in pairs(silent) do
  call("DEL", keys.member(name), keys.bell(name))
  call("SREM", keys.members(group), name)
end
call("HSET", keys.meta, "format", args.format)
