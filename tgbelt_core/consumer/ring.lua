-- Leave messages on members' bells. A member that is gone has no bell.
--
-- Args     ops: {member, fields}
-- Returns  1 for each
-- Resend   safe: hearing a message twice does no harm
-- Flags    allow-oom
local replies = {}
for i, op in ipairs(args.ops) do
  local member, fields = unpack(op)
  call("XADD", keys.bell(member), "NOMKSTREAM", "*", unpack(fields))
  replies[i] = 1
end
return replies
