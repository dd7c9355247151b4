-- Store pieces of files that have their room.
--
-- Args     ops: {blob, index, piece}
-- Returns  for each: 1, or 0 if its file has been dropped
-- Resend   safe
-- Flags    allow-oom
-- Uses     files
local replies = {}
for i, op in ipairs(args.ops) do
  local blob, index, piece = unpack(op)
  replies[i] = files.is_known(blob) and 1 or 0
  if replies[i] == 1 then call("HSETNX", keys.blob(blob), index, piece) end
end
return replies
