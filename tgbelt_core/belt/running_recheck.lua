-- Look at the inputs of long-running handlers, in case a wake-up never came or an operator stepped in.
--
-- Args     member, group, ops: {p, id}
-- Returns  for each: its marks as a flat list, "lost" or "gone"
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks
if fence.is_expelled() then return fence.EXPELLED end

local function recheck(p, id)
  local denial = fence.denial(p, id)
  if denial then return denial end
  local key = keys.marks(p, id)
  local recorded = marks.read(key)
  -- For its side effect: a part that an operator deleted is cancelled.
  marks.has_open_parts(p, key, recorded)
  return to_flat(recorded)
end

fence.notice_deletions()
local replies = {}
for i, op in ipairs(args.ops) do replies[i] = recheck(op.p, op.id) end
return replies
