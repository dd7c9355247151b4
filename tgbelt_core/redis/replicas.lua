-- Say how many replicas a write must wait for: the most that this primary has had lately.
--
-- A primary that loses a replica may be the loser of a failover that it has not heard of yet. The count is
-- kept here so that a process which starts just then knows it too. A promoted replica has a new id, and
-- so starts afresh.
--
-- Resend   safe
-- Flags    allow-oom
local REMEMBER_MS = 15000
local info = call("INFO", "replication")
local _, online = info:gsub("state=online", "")
local key = keys.replicas(info:match("master_replid:(%x+)"))
local most = tonumber(call("GET", key)) or 0
if online > 0 and online >= most then call("SET", key, online, "PX", REMEMBER_MS) end
return math.max(online, most)
