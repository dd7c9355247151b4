-- Describe the belt at one instant. The work grows with partitions and members, not with the backlog.
--
-- Returns  {now, meta, partitions, members, dead letters, calls in doubt, timers, timers due, broadcasts,
--          ms left of the brake, whether a reshard holds the belt}
--            partitions  {inputs, outputs}, each {length, ms of the oldest, lease holder, {consumer, pending}}
--            members     {group, name, {beat, lease, draining, halted, kinds}}
--            broadcasts  {id, {status, total, sent}}
-- Resend   safe
-- Flags    no-writes
local now = clock()

local function stream(name, group, p)
  local key = PREFIX .. name .. p
  local oldest = call("XRANGE", key, "-", "+", "COUNT", 1)[1]
  return {
    call("XLEN", key), oldest and tonumber(oldest[1]:match("%d+")) or false,
    call("HGET", PREFIX .. "leases:" .. group, p), oldest and redis.pcall("XPENDING", key, group)[4] or {},
  }
end

local partitions, members, broadcasts = {}, {}, {}
for p = 0, (tonumber(call("HGET", META, "partitions")) or 0) - 1 do
  partitions[p + 1] = { stream("in:", "workers", p), stream("out:", "dispatchers", p) }
end
for _, group in ipairs({ "workers", "dispatchers" }) do
  for _, name in ipairs(call("SMEMBERS", PREFIX .. "members:" .. group)) do
    local about = call("HMGET", PREFIX .. "member:" .. name, "beat", "lease", "draining", "halted", "kinds")
    if about[1] then members[#members + 1] = { group, name, about } end
  end
end
for i, id in ipairs(call("SMEMBERS", PREFIX .. "broadcasts")) do
  broadcasts[i] = { id, call("HMGET", PREFIX .. "broadcast:" .. id, "status", "total", "sent") }
end
return {
  now, call("HGETALL", META), partitions, members, call("XLEN", PREFIX .. "dead"),
  tonumber(call("HGET", PREFIX .. "counts", "in_doubt")) or 0,
  call("ZCARD", PREFIX .. "timers"), call("ZCOUNT", PREFIX .. "timers", "-inf", now), broadcasts,
  math.max(call("PTTL", PREFIX .. "brake"), 0), call("EXISTS", PREFIX .. "hold"),
}
