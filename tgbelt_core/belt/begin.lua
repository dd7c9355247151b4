-- Claim inputs for handling, and give each with its lane's state and its marks.
--
-- An input that may have been begun before has its attempt recorded first, once a process, so that one
-- which kills its process is found out. `blame` in the marks is the last word of a process that it hung.
--
-- Args     member, group, ops: {partition, entry id, attempts allowed in the caller's pool, or 0 for a fresh input}
-- Returns  for each of the first ops (the rest would make the reply too large):
--          {"begun", fields, state, marks}
--          {"stale", fields}   a timer that was replaced or cancelled while it queued
--          {"held", holder}    another live process has it
--          {"busy"}            effects of an earlier run are still on their way
--          {"suspect"}         it has had the attempts allowed
--          {"gone"}
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks, flat
if call("EXISTS", ME) == 0 then return EXPELLED end
local bytes = 0

local function begin(p, id, allowed)
  local key = marks_key(p, id)
  local status, fields = claim(p, id)
  if status == "deleted" then drop_marks(key) end
  if status == "held" then return { status, fields } end
  if status ~= "taken" then return { "gone" } end

  local input, marks = to_map(fields), to_map(call("HGETALL", key))
  if marks.committed then
    call("XACK", STREAM .. p, args.group, id)
    if call("HDEL", key, "committed") == 1 then return { "gone" } end
  end
  if input.generation then
    local timer = call("HGET", PREFIX .. "timers:data", (input.lane or "") .. " " .. (input.timer or ""))
    if not timer or timer:match("%S+") ~= input.generation then return { "stale", fields } end
  end
  if has_open_parts(p, key, marks) then return { "busy" } end
  if allowed > 0 and marks.attempt_by ~= args.member then
    local attempts = (tonumber(marks.attempts) or 0) + 1
    if attempts > allowed then return { "suspect" } end
    marks.attempts = tostring(attempts)
    call("HSET", key, "attempts", attempts, "attempt_by", args.member)
  end
  local state = call("GET", PREFIX .. "state:" .. (input.lane or "")) or ""
  bytes = bytes + #state
  return { "begun", fields, state, to_flat(marks) }
end

local replies = {}
for i, op in ipairs(args.ops) do
  replies[i] = begin(op[1], op[2], op[3])
  if bytes > 2 * 1024 * 1024 then break end
end
return replies
