-- A change of state is {lane, the JSON that it was made from, the new JSON}; "" is no state.
local function states_unchanged(changes)
  for _, change in ipairs(changes or {}) do
    if (call("GET", PREFIX .. "state:" .. change[1]) or "") ~= change[2] then return false end
  end
  return true
end

local function write_states(changes)
  for _, change in ipairs(changes or {}) do
    local key = PREFIX .. "state:" .. change[1]
    if change[3] == "" then call("DEL", key) else call("SET", key, change[3]) end
  end
end
