-- Put dead letters back on the belt, or drop them. Either leaves a line in the history.
--
-- Args     retry, ops: {id, crc (crc32 of the lane), blobs}
-- Returns  nothing
-- Resend   safe: a letter is deleted in the same step, and one that is gone is passed over
-- Flags    allow-oom
-- Uses     marks
local partitions = tonumber(call("HGET", META, "partitions"))
local DEAD = PREFIX .. "dead"

-- What the failed run sent must not be sent again. What Telegram refused is left out, to be tried again.
local function restore_marks(key, marks)
  for n, mark in pairs(marks) do
    if tonumber(n) and marks["identity:" .. n] then
      local status, method = mark:match("^(%S+) (%S+)")
      if unsettled(mark) then
        status, mark = "doubt", "doubt " .. method .. " it was on its way when its handler failed"
      end
      if status == "done" or status == "already" or status == "doubt" then
        call("HSET", key, n, mark, "identity:" .. n, marks["identity:" .. n], "result:" .. n, marks["result:" .. n] or "")
      end
    end
  end
end

local function retry_input(p, letter)
  -- A timer goes without its generation, which its failure used up.
  local name = letter.kind == "timer" and "timer" or "update_id"
  local marks = cjson.decode(letter.marks)
  local id = call("XADD", PREFIX .. "in:" .. p, "*", name, letter[name], "lane", letter.lane,
    "kind", letter.kind, "key", letter.key, "update", letter.update)
  restore_marks(marks_key(p, id), marks)
end

local function retry_effect(p, letter, blobs)
  local id = call("XADD", PREFIX .. "out:" .. p, "*", "lane", letter.lane, "update_id", letter.update_id,
    "kind", "call", "handler", letter.handler, "part", "outcome", "effects", letter.effects)
  keep_blobs(marks_key(p, "out-" .. id), blobs)
end

for _, op in ipairs(args.ops) do
  local fields = entry_at(DEAD, op.id)
  if fields then
    local letter = to_map(fields)
    letter.result = args.retry and "retried" or "dropped"
    write_history(letter, {})
    if not args.retry then
      for _, blob in ipairs(op.blobs) do call("UNLINK", PREFIX .. "blob:" .. blob) end
    elseif letter.what == "input" then
      retry_input(op.crc % partitions, letter)
    else
      retry_effect(op.crc % partitions, letter, op.blobs)
    end
    call("XDEL", DEAD, op.id)
  end
end
