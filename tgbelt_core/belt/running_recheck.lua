-- Look at the inputs of long-running handlers, in case a wake-up never came or an operator stepped in.
--
-- Args     member, group, ops: {partition, entry id}
-- Returns  for each: its marks as a flat list, "lost" or "gone"
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks, flat
if call("EXISTS", ME) == 0 then return EXPELLED end
local replies = {}
for i, op in ipairs(args.ops) do
  local key = marks_key(op[1], op[2])
  replies[i] = refusal(op[1], op[2])
  if replies[i] == "gone" then drop_marks(key) end
  if not replies[i] then
    local marks = to_map(call("HGETALL", key))
    has_open_parts(op[1], key, marks)
    replies[i] = to_flat(marks)
  end
end
return replies
