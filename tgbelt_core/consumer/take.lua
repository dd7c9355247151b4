-- Claim entries that no live process holds, and give their fields.
--
-- Args     member, group, ops: {partition, entry id}
-- Returns  for each: {"taken", fields}, {"held", holder} or {"gone"}
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence
if fence.is_expelled() then return fence.EXPELLED end
local replies = {}
for i, op in ipairs(args.ops) do replies[i] = { fence.claim(unpack(op)) } end
return replies
