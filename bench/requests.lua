-- Sends requests that were signed beforehand. Arguments: the file of templates, the file of requests, and "loop" to
-- repeat them.
local heads, tails, requests, looping, start = {}, {}, nil, false, nil

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for lengths in file:lines() do
    local head, tail = lengths:match("(%d+) (%d+)")
    heads[#heads + 1] = file:read(tonumber(head))
    tails[#tails + 1] = file:read(tonumber(tail))
  end
  requests = assert(io.open(args[2], "rb"))
  looping = args[3] == "loop"
  start = "POST " .. wrk.path .. " HTTP/1.1\r\nHost: " .. wrk.host .. "\r\nContent-Type: application/json\r\nX-Signature: "
end

function request()
  local line = requests:read()
  if not line then
    assert(looping, "ran out of signed requests")
    requests:seek("set")
    line = requests:read()
  end
  local template, fill = tonumber(line:sub(65, 69)), line:sub(70)
  local head, tail = heads[template], tails[template]
  return start .. line:sub(1, 64) .. "\r\nContent-Length: " .. (#head + #fill + #tail) .. "\r\n\r\n" .. head .. fill .. tail
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests":%d,"failed":%d,"p50":%f,"p99":%f}\n', summary.requests,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
