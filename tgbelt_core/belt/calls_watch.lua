-- Give the mark of a client's call, and keep its record for as long as someone waits for it.
--
-- Args     id, keep (seconds)
-- Returns  {mark, result}; nil while it is on its way. An output that an operator deleted is "cancelled"
-- Resend   safe
-- Flags    allow-oom
local record = PREFIX .. "call:" .. args.id
local entries = call("XRANGE", record, "-", "+")
if entries[2] then
  local settled = to_map(entries[2][2])
  return { settled.mark, settled.result }
end
local queued = entries[1] and to_map(entries[1][2])
if not queued or not entry_at(PREFIX .. "out:" .. queued.p, queued.out) then return { "cancelled call", "" } end
call("EXPIRE", record, args.keep, "GT")
