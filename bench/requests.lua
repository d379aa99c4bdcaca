-- Sends requests that were signed beforehand. The arguments are:
-- 1. the file of templates,
-- 2. the file of requests,
-- 3. the position in that file at which to start,
-- 4. the position at which to go back to the file's start, or -1 for never,
-- 5. the requests a second, or 0 for as many as the server answers.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanos; } moment; int clock_gettime(int clock, moment *time);")

local heads, tails, requests, repeatAt, start, sender = {}, {}, nil, 0, nil, nil

function setup(thread)
  sender = thread
end

local function pace(perSecond)
  local time, dueMs = ffi.new("moment"), nil
  return function()
    ffi.C.clock_gettime(0, time)
    local nowMs = tonumber(time.seconds) * 1e3 + tonumber(time.nanos) / 1e6
    dueMs = (dueMs or nowMs) + 1000 / perSecond
    return math.max(0, dueMs - nowMs)
  end
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for lengths in file:lines() do
    local head, tail = lengths:match("(%d+) (%d+)")
    heads[#heads + 1] = file:read(tonumber(head))
    tails[#tails + 1] = file:read(tonumber(tail))
  end
  requests = assert(io.open(args[2], "rb"))
  -- `position` is global so that `done` can read it, and `delay` so that wrk calls it.
  position, repeatAt = requests:seek("set", tonumber(args[3])), tonumber(args[4])
  if args[5] ~= "0" then delay = pace(tonumber(args[5])) end
  start = "POST " .. wrk.path .. " HTTP/1.1\r\nHost: " .. wrk.host .. "\r\nContent-Type: application/json\r\nX-Signature: "
  io.write("started\n")
  io.flush()
end

function request()
  if position == repeatAt then position = requests:seek("set") end
  local line = assert(requests:read(), "ran out of signed requests")
  position = position + #line + 1
  local template, fill = tonumber(line:sub(65, 69)), line:sub(70)
  local head, tail = heads[template], tails[template]
  return start .. line:sub(1, 64) .. "\r\nContent-Length: " .. (#head + #fill + #tail) .. "\r\n\r\n" .. head .. fill .. tail
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests":%d,"failed":%d,"p50":%f,"p99":%f,"position":%.0f}\n', summary.requests,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, sender:get("position")))
end
