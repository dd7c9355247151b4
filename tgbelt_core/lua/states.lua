-- A change of state is {lane, the JSON that it was made from, the new JSON}; "" is no state.
local states = {}

function states.read(lane) return call("GET", keys.state(lane)) or "" end

function states.are_unchanged(changes)
  for _, change in ipairs(changes or {}) do
    local lane, old = unpack(change)
    if states.read(lane) ~= old then return false end
  end
  return true
end

function states.write(changes)
  for _, change in ipairs(changes or {}) do
    local lane, _, new = unpack(change)
    if new == "" then call("DEL", keys.state(lane)) else call("SET", keys.state(lane), new) end
  end
end

return states
