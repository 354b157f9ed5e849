-- For wrk: posts the lines of the file $BODIES in turn, and prints a summary as JSON.
local requests, last = {}, 0
local pause = tonumber(os.getenv("PAUSE_MS"))

function init()
  for body in io.lines(os.getenv("BODIES")) do
    requests[#requests + 1] = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

if pause > 0 then
  function delay() return pause end
end

function done(summary, latency)
  local errors, seconds = summary.errors, summary.duration / 1e6
  print(string.format('{"served": %f, "refused": %f, "broken": %d, "p50": %f, "p99": %f}',
    (summary.requests - errors.status) / seconds, errors.status / seconds,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
