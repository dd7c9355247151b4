-- Leave messages on members' bells. A member that is gone has no bell.
--
-- Args     ops: {member, fields}
-- Returns  1 for each
-- Resend   safe: hearing a message twice does no harm
-- Flags    allow-oom
local replies = {}
for i, op in ipairs(args.ops) do
  call("XADD", PREFIX .. "bell:" .. op[1], "NOMKSTREAM", "*", unpack(op[2]))
  replies[i] = 1
end
return replies
