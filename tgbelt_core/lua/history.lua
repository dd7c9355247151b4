-- The line that an input leaves when it ends.
local LINES = "100000"
local history = {}

local function numerically(a, b) return #a < #b or (#a == #b and a < b) end

local function describe(recorded)
  local numbers, lines = {}, {}
  for field in pairs(recorded) do numbers[#numbers + 1] = field:match("^%d+$") end
  table.sort(numbers, numerically)
  for _, n in ipairs(numbers) do
    local mark, doubts = recorded[n], recorded["doubts:" .. n]
    -- A long outcome keeps only what is remarkable.
    if #lines < 20 or (#lines < 100 and (doubts or not mark:find("^done"))) then
      lines[#lines + 1] = doubts and mark .. " (in doubt x" .. doubts .. ")" or mark
    end
  end
  if #lines < #numbers then lines[#lines + 1] = "and " .. (#numbers - #lines) .. " more" end
  return table.concat(lines, "; ")
end

-- `about` has the fields of an entry or a dead letter, and `recorded` those of its marks.
function history.write(about, recorded, handled_ms, total_ms)
  call("XADD", keys.history, "MAXLEN", "~", LINES, "*",
    "update_id", about.update_id or "", "lane", about.lane or "", "kind", about.kind or "",
    "handler", about.handler or "", "result", about.result or "handled", "effects", describe(recorded),
    "handled_ms", handled_ms or "", "total_ms", total_ms or "")
end

return history
