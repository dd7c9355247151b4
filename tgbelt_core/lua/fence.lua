-- Who may touch an entry. Needs args.member, args.group and args.seq.
--
-- Uses     marks
local fence = {
  me = keys.member(args.member),
  stream = args.group == "workers" and keys.inputs or keys.outputs,
  NEVER_IDLE = "9000000000000",
  EXPELLED = redis.error_reply("EXPELLED no longer a member"),
}

function fence.is_expelled() return call("EXISTS", fence.me) == 0 end

-- The consumer that an entry is pending for. A missing group has no pending entries.
function fence.holder(stream, group, id)
  local pending = redis.pcall("XPENDING", stream, group, id, id, "1")[1]
  return pending and pending[2]
end

-- Clear up after an entry that an operator deleted.
function fence.forget(p, id)
  marks.drop(args.group == "workers" and keys.marks(p, id) or keys.output_marks(p, id))
end

-- Take the entries of args.ops that an operator has deleted off the pending lists. No entry is this idle, so
-- nothing is claimed. That finds an XDEL with a command for each partition, and no payload is copied into Lua.
function fence.notice_deletions()
  local claims = {}
  for _, op in ipairs(args.ops) do
    -- An output that ends here is finished properly even if an operator has just deleted it.
    if op.p and not op.last then
      local claim = claims[op.p] or { "XCLAIM", fence.stream(op.p), args.group, args.member, fence.NEVER_IDLE }
      for _, id in ipairs(op.ids or { op.id }) do claim[#claim + 1] = id end
      claims[op.p] = claim
    end
  end
  for _, claim in pairs(claims) do
    claim[#claim + 1] = "JUSTID"
    redis.pcall(unpack(claim))
  end
end

-- The fence, after `notice_deletions`. Nil if the caller holds the entry; else "gone" if it is deleted, or "lost".
function fence.denial(p, id)
  local stream = fence.stream(p)
  if fence.holder(stream, args.group, id) == args.member then return nil end
  if entry_at(stream, id) then return "lost" end
  fence.forget(p, id)
  return "gone"
end

-- Make an entry the caller's unless a live process holds it: "taken" and its fields, "held" and by
-- whom, or "gone" if it is finished or deleted.
function fence.claim(p, id)
  local stream = fence.stream(p)
  local holder = fence.holder(stream, args.group, id)
  if not holder then return "gone" end
  local fields = entry_at(stream, id)
  if not fields then
    call("XACK", stream, args.group, id)
    fence.forget(p, id)
    return "gone"
  end
  if holder ~= args.member then
    local is_live = call("EXISTS", keys.member(holder)) == 1
    if is_live or call("HGET", keys.leases(args.group), p) ~= args.member then return "held", holder end
    call("XCLAIM", stream, args.group, args.member, 0, id, "JUSTID")
  end
  return "taken", fields
end

-- Run `step` on each of args.ops, once however often the call arrives: a resend gets the recorded
-- reply, and a copy that arrives after later calls does nothing.
function fence.once_each(script, step)
  local is_member, last_seq, last_reply = unpack(call("HMGET", fence.me, "beat", script, script .. ":reply"))
  if not is_member then return fence.EXPELLED end
  if args.seq <= (tonumber(last_seq) or 0) then return cjson.decode(last_reply) end
  fence.notice_deletions()
  local replies = {}
  for i, op in ipairs(args.ops) do replies[i] = step(op) end
  call("HSET", fence.me, script, args.seq, script .. ":reply", cjson.encode(replies))
  return replies
end

return fence
