-- Show that a member lives, expel the silent, and share the partitions evenly among the rest.
--
-- Args     member, group, lease (ms), about (fields for the operator); join, draining,
--          or leave: {partition, entry id} for each turn that it cut short
-- Returns  the bot's username, if known. EXPELLED if the caller is no member
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks
local MEMBERS = PREFIX .. "members:" .. args.group
local now = clock()

local function remove(name)
  call("DEL", PREFIX .. "member:" .. name, PREFIX .. "bell:" .. name)
  call("SREM", MEMBERS, name)
end

if args.join and call("SADD", MEMBERS, args.member) == 1 then
  call("HSET", ME, "joined", now, "beat", now, "steady", now, "lease", args.lease, "version", 0)
  call("XADD", PREFIX .. "bell:" .. args.member, "*", "what", "joined")
  if args.about.kinds then call("HSET", META, "kinds", args.about.kinds) end
end
local mine = call("HMGET", ME, "beat", "steady")
if not mine[1] then return EXPELLED end

-- A gap in our own beats may have been Redis's, and then the others were not silent by choice.
local steady = now - mine[1] > args.lease / 2 and now or tonumber(mine[2])
call("HSET", ME, "beat", now, "steady", steady)
for field, value in pairs(args.about) do call("HSET", ME, field, value) end
if args.draining then call("HSET", ME, "draining", 1) end
if args.leave then
  for _, turn in ipairs(args.group == "workers" and args.leave or {}) do
    call("HDEL", marks_key(turn[1], turn[2]), "attempts")
  end
  remove(args.member)
end

local readers, shares = {}, {}
for _, name in ipairs(call("SMEMBERS", MEMBERS)) do
  local member = call("HMGET", PREFIX .. "member:" .. name, "beat", "lease", "draining")
  local silence = member[1] and (now - math.max(member[1], steady)) / member[2]
  if not silence or silence > 1 then
    remove(name)
  elseif silence <= 0.5 and not member[3] then
    -- Moving a lease is always safe, so lanes without an entry in a silent process need not wait for its expulsion.
    readers[#readers + 1] = name
    shares[name] = {}
  end
end

local partitions = tonumber(call("HGET", META, "partitions")) or 0
local before, after, free = to_map(call("HGETALL", LEASES)), {}, {}
for p = 0, partitions - 1 do table.insert(shares[before[tostring(p)]] or free, tostring(p)) end

-- Those who hold most keep the odd ones, so that as few leases move as can.
table.sort(readers, function(a, b)
  if #shares[a] ~= #shares[b] then return #shares[a] > #shares[b] end
  return a < b
end)
for rank, name in ipairs(readers) do
  local share = shares[name]
  local due = math.floor(partitions / #readers) + (rank <= partitions % #readers and 1 or 0)
  while #share > due do table.insert(free, table.remove(share)) end
  share.due = due
end
for _, name in ipairs(readers) do
  local share = shares[name]
  while #share < share.due do table.insert(share, table.remove(free)) end
  for _, p in ipairs(share) do after[p] = name end
end

-- A member's version names its set of leases, and is the epoch of those that it gains with it.
local versions = {}
local function changed(name)
  if not versions[name] then
    versions[name] = call("HINCRBY", PREFIX .. "member:" .. name, "version", 1)
    call("XADD", PREFIX .. "bell:" .. name, "NOMKSTREAM", "*", "what", "leases")
  end
  return versions[name]
end
for p, name in pairs(before) do
  if after[p] ~= name then
    call("HDEL", LEASES, p)
    if call("HDEL", PREFIX .. "member:" .. name, "epoch:" .. p) == 1 then changed(name) end
  end
end
for p, name in pairs(after) do
  if before[p] ~= name then
    call("HSET", LEASES, p, name)
    call("HSET", PREFIX .. "member:" .. name, "epoch:" .. p, changed(name))
  end
end
return call("HGET", META, "username")
