-- Who may touch an entry. Needs args.member, args.group and args.seq.
local ME = PREFIX .. "member:" .. args.member
local LEASES = PREFIX .. "leases:" .. args.group
local STREAM = PREFIX .. (args.group == "workers" and "in:" or "out:")
local NEVER_IDLE = "9000000000000"
local EXPELLED = redis.error_reply("EXPELLED no longer a member")

-- The consumer that an entry is pending for. A missing group has no pending entries.
local function holder_of(stream, group, id)
  local pending = redis.pcall("XPENDING", stream, group, id, id, "1")[1]
  return pending and pending[2]
end

-- The fence. Nil if the caller holds the entry; else "gone" if it is deleted, or "lost".
local function refusal(p, id)
  local stream = STREAM .. p
  -- No entry is this idle, so nothing is claimed; but one that was deleted leaves the pending list.
  -- That finds an operator's XDEL without copying the payload into Lua.
  redis.pcall("XCLAIM", stream, args.group, args.member, NEVER_IDLE, id, "JUSTID")
  if holder_of(stream, args.group, id) == args.member then return nil end
  return entry_at(stream, id) and "lost" or "gone"
end

-- Make an entry the caller's unless a live process holds it: "taken" and its fields, "held" and by
-- whom, "gone" if it is finished, or "deleted".
local function claim(p, id)
  local stream = STREAM .. p
  local holder = holder_of(stream, args.group, id)
  if not holder then return "gone" end
  local fields = entry_at(stream, id)
  if not fields then
    call("XACK", stream, args.group, id)
    return "deleted"
  end
  if holder ~= args.member then
    if call("EXISTS", PREFIX .. "member:" .. holder) == 1 or call("HGET", LEASES, p) ~= args.member then
      return "held", holder
    end
    call("XCLAIM", stream, args.group, args.member, 0, id, "JUSTID")
  end
  return "taken", fields
end

-- Run `step` on each of args.ops, once however often the call arrives: a resend gets the recorded
-- reply, and a copy that arrives after later calls does nothing.
local function once_each(script, step)
  local last = call("HMGET", ME, "beat", script, script .. ":reply")
  if not last[1] then return EXPELLED end
  if args.seq <= (tonumber(last[2]) or 0) then return cjson.decode(last[3]) end
  local replies = {}
  for i, op in ipairs(args.ops) do replies[i] = step(op) end
  call("HSET", ME, script, args.seq, script .. ":reply", cjson.encode(replies))
  return replies
end
