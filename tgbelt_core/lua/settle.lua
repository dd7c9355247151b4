-- Record what became of an effect. After an output's last, delete it; and before that its input, if the
-- outcome is closed and no part of it is open.
--
-- op       p, id, marks (the id in its marks key), out (its fields but the effects), last,
--          n, status, method, detail, result: absent for a noop; status "queued" means it will be sent again,
--          doubt, blobs, dead (the effect as JSON, to keep as a dead letter),
--          chat, pause (ms), counted (against message limits), moved (the chat's new id)
-- Returns  "marked", "lost" or "gone"
local BRAKE_CHATS, BRAKE_MS = 3, 60000

local function pause(op)
  local key = PREFIX .. "pause:" .. op.chat
  if call("PTTL", key) < op.pause then call("SET", key, op.method .. ": " .. op.detail, "PX", op.pause) end
  if not op.counted then return end
  -- A 429 does not name its scope. Several chats at once mean that it is the whole bot.
  local floods = PREFIX .. "floods"
  call("SADD", floods, op.chat)
  call("PEXPIRE", floods, 1000, "NX")
  if call("SCARD", floods) >= BRAKE_CHATS then
    local first = not call("SET", PREFIX .. "brake", "429s from several chats", "PX", BRAKE_MS, "GET")
    braking = true
    if first then call("SET", PREFIX .. "rate:broadcast", now + 1000, "PX", 1000) end
  end
end

local function settle(op, out, key, mark)
  if op.dead then
    call("XADD", PREFIX .. "dead", "*", "what", "effect", "reason", mark, "handler", out.handler or "",
      "update_id", out.update_id or "", "lane", out.lane or "", "effects", op.dead)
  end
  for _, blob in ipairs(op.blobs or {}) do
    if not op.dead then call("UNLINK", PREFIX .. "blob:" .. blob) end
    call("HDEL", key, "blob:" .. blob)
  end
  if out.waiter then
    if out.input then call("HSET", key, "result:" .. op.n, op.result) end
    call("XADD", PREFIX .. out.waiter, "NOMKSTREAM", "*",
      "what", "mark", "p", op.p, "input", op.marks, "n", op.n, "mark", mark, "result", op.result)
  end
  if out.broadcast then
    local broadcast = PREFIX .. "broadcast:" .. out.broadcast
    if op.status == "done" or op.status == "already" then
      call("HINCRBY", broadcast, "sent", 1)
    elseif op.status ~= "cancelled" then
      call("HSET", broadcast .. ":unreached", out.lane:match("[^:]*$"), op.detail)
    end
  end
end

local function whole(number) return ("%d"):format(number) end
local function ms_of(id) return tonumber(id:match("^%d+")) end

-- Finish the input of `outcome`, unless a part of it is still open.
-- `mark` is the last effect's, not yet written: most inputs finish here and need never store it.
local function finish_input(op, outcome, key, mark)
  local marks = to_map(call("HGETALL", key))
  if mark then marks[op.n] = mark end
  if has_open_parts(op.p, key, marks) then return false end
  if outcome.input then call("XDEL", PREFIX .. "in:" .. op.p, op.marks) end
  if outcome.input and outcome.input ~= op.marks then
    for id in outcome.input:gmatch(" (%S+)") do
      call("XDEL", PREFIX .. "in:" .. op.p, id)
      drop_marks(marks_key(op.p, id))
    end
  end
  -- A million routine lines would push everything else out of the history.
  if not (outcome.broadcast and op.status == "done" and not marks["doubts:0"]) then
    local arrived = ms_of(outcome.input or outcome.id)
    write_history(outcome, marks, whole(ms_of(outcome.id) - arrived), whole(now - arrived))
  end
  drop_marks(key, marks)
  return true
end

local function finish_output(op, out, key, mark)
  local outcome = out
  out.id = op.id
  if out.input and out.part ~= "outcome" then
    call("HDEL", key, "part:" .. op.id)
    local closed = call("HGET", key, "closed")
    outcome = closed and cjson.decode(closed)
    -- With the input deleted, no outcome will come to close it.
    if not closed and not entry_at(PREFIX .. "in:" .. op.p, out.input) then
      outcome, out.result = out, "cancelled"
    end
  end
  if not (outcome and finish_input(op, outcome, key, mark)) then
    if mark then call("HSET", key, op.n, mark) end
    if out.part == "outcome" then call("HSET", key, "closed", cjson.encode(out)) end
  end
  call("XACK", STREAM .. op.p, args.group, op.id)
  call("XDEL", STREAM .. op.p, op.id)
end

local function mark(op)
  -- An output that ends here is finished properly even if an operator has just deleted it.
  local held = op.last and holder_of(STREAM .. op.p, args.group, op.id) == args.member
  local refused = not held and refusal(op.p, op.id)
  if refused == "gone" then drop_entry_marks(op.p, op.id) end
  if refused then return refused end

  local out, key, text = op.out, marks_key(op.p, op.marks), nil
  if op.status then
    text = op.status .. " " .. op.method .. (op.detail ~= "" and " " .. op.detail or "")
    if op.doubt then
      call("HINCRBY", key, "doubts:" .. op.n, 1)
      call("HINCRBY", PREFIX .. "counts", "in_doubt", 1)
    end
    if op.pause then pause(op) end
    if op.moved then call("HSET", PREFIX .. "migrated", op.chat, op.moved) end
    if op.status ~= "queued" then settle(op, out, key, text) end
  end
  if op.last then
    finish_output(op, out, key, text)
  elseif text then
    call("HSET", key, op.n, text)
  end
  return "marked"
end
