-- Delete the records of calls whose results have been read, and that nobody will ask for again.
--
-- Args     ops: the calls' ids; keep: seconds to remember that they were queued, if a copy may yet arrive
-- Returns  1 for each
-- Resend   safe
-- Flags    allow-oom
local replies = {}
for i, id in ipairs(args.ops) do
  if args.keep then call("SET", keys.call(id), "", "EX", args.keep) else call("DEL", keys.call(id)) end
  replies[i] = 1
end
return replies
