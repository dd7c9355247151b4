-- Give the marks of clients' calls, and keep each record for as long as someone waits for it.
--
-- Args     keep (seconds), ops: the calls' ids
-- Returns  for each: {mark, result}; nil while it is on its way. An output that an operator deleted is "cancelled"
-- Resend   safe
-- Flags    allow-oom
local function watch(record)
  local first, second = unpack(call("XRANGE", record, "-", "+"))
  if second then
    local settled = to_map(second[2])
    return { settled.mark, settled.result }
  end
  local queued = first and to_map(first[2])
  if not queued or not entry_at(keys.outputs(queued.p), queued.out) then return { "cancelled call", "" } end
  call("EXPIRE", record, args.keep, "GT")
  return false
end

local replies = {}
for i, id in ipairs(args.ops) do replies[i] = watch(keys.call(id)) end
return replies
