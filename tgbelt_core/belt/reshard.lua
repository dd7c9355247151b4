-- Hold new work off, and store a new number of partitions if the belt is empty.
--
-- Nothing has to move: timers carry their lane's hash, and every script reads the number from meta.
-- The hold only helps the belt to drain. Safety comes from checking and storing in one step.
--
-- Args     owner (names this attempt), partitions, hold (ms); or owner and give_up
-- Returns  how many entries are left; 0 once the number is stored
--          "busy"  another reshard has the hold; nothing was written
-- Resend   safe: finds the number stored, or renews a hold that expires by itself
-- Flags    allow-oom
local before, owner = tonumber(call("HGET", keys.meta, "partitions")), call("GET", keys.hold)
if owner and owner ~= args.owner then return "busy" end
if args.give_up or before == args.partitions then
  call("DEL", keys.hold)
  return 0
end

local left = 0
for p = 0, before - 1 do left = left + call("XLEN", keys.inputs(p)) + call("XLEN", keys.outputs(p)) end
if left > 0 then
  call("SET", keys.hold, args.owner, "PX", args.hold)
  return left
end

call("HSET", keys.meta, "partitions", args.partitions)
for p = args.partitions, before - 1 do
  call("UNLINK", keys.inputs(p), keys.outputs(p))
  -- Its reader would make the stream again. A new version stops that read.
  for _, group in ipairs({ "workers", "dispatchers" }) do
    local reader = call("HGET", keys.leases(group), p)
    call("HDEL", keys.leases(group), p)
    if reader and call("HDEL", keys.member(reader), "epoch:" .. p) == 1 then
      call("HINCRBY", keys.member(reader), "version", 1)
    end
  end
end
call("DEL", keys.hold)
return 0
