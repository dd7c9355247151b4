-- Files, and the count of the bytes that they take. A file is a hash of numbered pieces.
--
-- keys.files has "<size> <account>" for each, and keys.file_bytes the sum for each account: "chat:<chat>",
-- or "dead" for a dead letter's. "live" is the sum over all chats. Until an effect that needs it is committed,
-- a file is loose: "<deadline> <its owner>" follows, and it is swept away once either has passed.
--
-- Uses     clock
local files = {}

local function look_up(blob)
  local record = call("HGET", keys.files, blob)
  if not record then return nil end
  local size, account, deadline, owner = record:match("^(%d+) (%S+) ?(%d*) ?(.*)$")
  return { size = tonumber(size), account = account, deadline = tonumber(deadline), owner = owner }
end

local function add_to(field, size)
  if call("HINCRBY", keys.file_bytes, field, ("%d"):format(size)) <= 0 then call("HDEL", keys.file_bytes, field) end
end

local function charge(account, size)
  add_to(account, size)
  if account ~= "dead" then add_to("live", size) end
end

function files.bytes(account) return tonumber(call("HGET", keys.file_bytes, account)) or 0 end

function files.is_known(blob) return call("HEXISTS", keys.files, blob) == 1 end

function files.is_loose(blob) return (look_up(blob) or {}).deadline end

-- `owner` is a member's name, or empty.
function files.reserve(blob, size, chat, seconds, owner)
  local deadline = clock.now() + 1000 * seconds
  call("HSET", keys.files, blob, ("%d chat:%s %d %s"):format(size, chat, deadline, owner))
  charge("chat:" .. chat, size)
end

-- An effect or a dead letter needs it. Files of format 1 are in no account, and expire until now.
function files.keep(blob, account)
  call("PERSIST", keys.blob(blob))
  local file = look_up(blob)
  if not file then return end
  call("HSET", keys.files, blob, ("%d %s"):format(file.size, account or file.account))
  if account then
    charge(file.account, -file.size)
    charge(account, file.size)
  end
end

function files.drop(blob)
  local file = look_up(blob)
  if file then
    charge(file.account, -file.size)
    call("HDEL", keys.files, blob)
  end
  call("UNLINK", keys.blob(blob))
end

-- Keep all of them for a dead letter if that stays within `most` bytes, or else none. Gives whether it did.
function files.bury(blobs, most)
  local size = 0
  for _, blob in ipairs(blobs) do size = size + (look_up(blob) or { size = 0 }).size end
  local fits = files.bytes("dead") + size <= most
  for _, blob in ipairs(blobs) do
    if fits then files.keep(blob, "dead") else files.drop(blob) end
  end
  return fits
end

-- Drop a file that nobody will commit, or count no more one that an operator has deleted.
function files.drop_if_abandoned(blob)
  local file = look_up(blob)
  if not file.deadline then
    if call("EXISTS", keys.blob(blob)) == 0 then files.drop(blob) end
  elseif file.deadline < clock.now() or (file.owner ~= "" and call("EXISTS", keys.member(file.owner)) == 0) then
    files.drop(blob)
  end
end

return files
