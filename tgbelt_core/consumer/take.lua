-- Claim entries that no live process holds, and give their fields.
--
-- Args     member, group, ops: {partition, entry id}
-- Returns  for each: {"taken", fields}, {"held", holder} or {"gone", {}}
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks
if call("EXISTS", ME) == 0 then return EXPELLED end
local replies = {}
for i, op in ipairs(args.ops) do
  local p, id = op[1], op[2]
  local status, found = claim(p, id)
  if status == "deleted" then
    drop_entry_marks(p, id)
    status = "gone"
  end
  replies[i] = { status, found or {} }
end
return replies
