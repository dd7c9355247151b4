-- A set of entries that were added a few at a time, which tells how many of them are still unfinished.
local window = {}

function window.add(key, stream, id) call("SADD", key, keys.name_of(stream) .. " " .. id) end

function window.unfinished(key)
  for _, place in ipairs(call("SMEMBERS", key)) do
    local stream, id = place:match("(%S+) (%S+)")
    -- Format 1 gave only the number of an output stream.
    stream = tonumber(stream) and keys.outputs(stream) or keys.named(stream)
    if not entry_at(stream, id) then call("SREM", key, place) end
  end
  return call("SCARD", key)
end

return window
