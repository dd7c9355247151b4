-- The marks of an unfinished input, and its line in the history.
--
-- <n>             "<status> <method>[ <detail>]" for effect number n
-- result:<n>      what Telegram answered to an early effect
-- identity:<n>    how a rerun knows that effect again
-- doubts:<n>      how often its answer was lost
-- part:<out id>   an early part that is still open, and the numbers of its effects
-- blob:<id>       a file that an unsettled effect needs
-- closed          the outcome's fields, if it finished before an early part did
-- attempts, attempt_by, blame, committed: see begin.lua
local HISTORY = PREFIX .. "history"
local HISTORY_LINES = "100000"

local function marks_key(p, id) return PREFIX .. "marks:" .. p .. ":" .. id end

local function unsettled(mark) return not mark or mark:find("^queued") or mark:find("^started") end

local function drop_marks(key, marks)
  for field in pairs(marks or to_map(call("HGETALL", key))) do
    if field:find("^blob:") then call("UNLINK", PREFIX .. field) end
  end
  call("DEL", key)
end

-- Drop the marks of a deleted entry of args.group's stream. An output has its own only if it has no input.
local function drop_entry_marks(p, id)
  drop_marks(marks_key(p, args.group == "workers" and id or "out-" .. id))
end

-- Files are written with an expiry, in case their effect is never committed.
local function keep_blobs(key, blobs)
  for _, blob in ipairs(blobs or {}) do
    call("PERSIST", PREFIX .. "blob:" .. blob)
    call("HSET", key, "blob:" .. blob, 1)
  end
end

-- Whether an early part is still open. The effects of one that an operator deleted become cancelled.
local function has_open_parts(p, key, marks)
  local open = false
  for field, numbers in pairs(marks) do
    if field:find("^part:") then
      if entry_at(PREFIX .. "out:" .. p, field:sub(6)) then
        open = true
      else
        for n in numbers:gmatch("%d+") do
          if unsettled(marks[n]) then
            marks[n] = marks[n]:gsub("^%a+", "cancelled")
            call("HSET", key, n, marks[n])
          end
        end
        call("HDEL", key, field)
      end
    end
  end
  return open
end

local function numerically(a, b) return #a < #b or (#a == #b and a < b) end

local function describe(marks)
  local numbers, lines = {}, {}
  for field in pairs(marks) do numbers[#numbers + 1] = field:match("^%d+$") end
  table.sort(numbers, numerically)
  for _, n in ipairs(numbers) do
    local mark, doubts = marks[n], marks["doubts:" .. n]
    -- A long outcome keeps only what is remarkable.
    if #lines < 20 or (#lines < 100 and (doubts or not mark:find("^done"))) then
      lines[#lines + 1] = doubts and mark .. " (in doubt x" .. doubts .. ")" or mark
    end
  end
  if #lines < #numbers then lines[#lines + 1] = "and " .. (#numbers - #lines) .. " more" end
  return table.concat(lines, "; ")
end

local function write_history(about, marks, handled_ms, total_ms)
  call("XADD", HISTORY, "MAXLEN", "~", HISTORY_LINES, "*",
    "update_id", about.update_id or "", "lane", about.lane or "", "kind", about.kind or "",
    "handler", about.handler or "", "result", about.result or "handled", "effects", describe(marks),
    "handled_ms", handled_ms or "", "total_ms", total_ms or "")
end
