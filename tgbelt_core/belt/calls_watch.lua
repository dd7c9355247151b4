-- Give the mark of a client's call, and keep its record for as long as someone waits for it.
--
-- Args     id, keep (seconds)
-- Returns  {mark, result}; nil while it is on its way. An output that an operator deleted is "cancelled"
-- Resend   safe
-- Flags    allow-oom
local record = keys.call(args.id)
local first, second = unpack(call("XRANGE", record, "-", "+"))
if second then
  local settled = to_map(second[2])
  return { settled.mark, settled.result }
end
local queued = first and to_map(first[2])
if not queued or not entry_at(keys.outputs(queued.p), queued.out) then return { "cancelled call", "" } end
call("EXPIRE", record, args.keep, "GT")
