-- Read a member's bell and its partitions, if its leases are those that it believes.
--
-- Args     member, group, seq, version, bell (the last id heard),
--          scan: {partition, last id seen} to read from the pending list, live: partitions to read from the stream
-- Returns  {bell entries, version, leases, scanned, fresh, whether more is waiting}
--            leases   {partition, epoch}, only when the version differs; then nothing was read
--            scanned  {partition, entries, cursor, whether the pending list has ended}
--            fresh    {stream, entries}
--          "reset"  the caller must read its pending lists again
-- Resend   safe: it reads nothing and says "reset", since the first reply was lost
-- Flags    allow-oom
-- Uses     fence, groups

-- Many times a batch of turns, so that reading soon gets past a backlog to the lanes behind it.
local MAX_ENTRIES, MAX_BYTES = 4096, 2 * 1024 * 1024
-- XREADGROUP cannot be told a size, so it is asked for a little at a time.
local STREAMS_A_STEP, COUNT = 16, 8

local version, last_seq = unpack(call("HMGET", fence.me, "version", "read"))
if not version then return fence.EXPELLED end
if args.seq <= (tonumber(last_seq) or 0) then return "reset" end
call("HSET", fence.me, "read", args.seq)

local bell = keys.bell(args.member)
local bells = call("XRANGE", bell, "(" .. args.bell, "+", "COUNT", MAX_ENTRIES)
if bells[1] then call("XTRIM", bell, "MINID", args.bell) end

version = tonumber(version)
if version ~= args.version then
  local leases = {}
  for field, epoch in pairs(to_map(call("HGETALL", fence.me))) do
    if field:find("^epoch:") then leases[#leases + 1] = { tonumber(field:sub(7)), tonumber(epoch) } end
  end
  return { bells, version, leases, {}, {}, 1 }
end

local count, bytes = 0, 0
local function has_room() return count < MAX_ENTRIES and bytes < MAX_BYTES end
local function tally(fields) count, bytes = count + 1, bytes + entry_size(fields) end

local function make_group(p)
  call("XGROUP", "CREATE", fence.stream(p), args.group, 0, "MKSTREAM")
  if args.group ~= "workers" then return end
  -- The old group's XACKs were the record of which inputs have an outcome. The outcomes say the same.
  local cursor = "-"
  repeat
    local page = call("XRANGE", keys.outputs(p), cursor, "+", "COUNT", 100)
    for _, entry in ipairs(page) do
      local out = to_map(entry[2])
      if out.part == "outcome" and out.input then
        for id in out.input:gmatch("%S+") do call("HSET", keys.marks(p, id), "committed", 1) end
      end
      cursor = "(" .. entry[1]
    end
  until #page < 100
end

local scanned = {}
for _, scan in ipairs(args.scan) do
  if not has_room() then break end
  local p, cursor = unpack(scan)
  local stream, entries = fence.stream(p), {}
  if not groups.last_delivered(stream, args.group) then make_group(p) end
  local page = call("XPENDING", stream, args.group, "(" .. cursor, "+", 256)
  local finished = #page < 256
  for _, pending in ipairs(page) do
    if not has_room() then
      finished = false
      break
    end
    cursor = pending[1]
    local fields = entry_at(stream, cursor)
    if fields then
      entries[#entries + 1] = { cursor, fields }
      tally(fields)
    else
      call("XACK", stream, args.group, cursor)
      fence.forget(p, cursor)
    end
  end
  if finished then cursor = groups.last_delivered(stream, args.group) end
  scanned[#scanned + 1] = { p, entries, cursor, finished and 1 or 0 }
end

local fresh, queue, next_up = {}, {}, 1
for i, p in ipairs(args.live) do queue[i] = fence.stream(p) end
while next_up <= #queue and has_room() do
  local streams = math.min(STREAMS_A_STEP, #queue - next_up + 1)
  local tail = {}
  for i = 1, streams do tail[i], tail[streams + i] = queue[next_up + i - 1], ">" end
  next_up = next_up + streams
  local reply = redis.pcall("XREADGROUP", "GROUP", args.group, args.member, "COUNT", COUNT, "STREAMS", unpack(tail))
  if reply and reply.err then
    if reply.err:find("NOGROUP") then return "reset" end
    return reply
  end
  for _, found in ipairs(reply or {}) do
    fresh[#fresh + 1] = found
    for _, entry in ipairs(found[2]) do tally(entry[2]) end
    if #found[2] == COUNT then queue[#queue + 1] = found[1] end
  end
end

local more = next_up <= #queue and 1 or 0
return { bells, version, {}, scanned, fresh, more }
