-- wrk's side of serving.py. Arguments: the route, the number of meters and, for updates, the first
-- stamp and a file with a load and a temperature for each hour. The meters take turns.
local route, meters, start, constant
local loads = {}
-- wrk makes one request only to inspect it, and never sends it.
local sent = -2

function init(args)
  route, meters, start = args[1], tonumber(args[2]), tonumber(args[3])
  constant = wrk.format("POST", "/empty")
  if route == "update" then
    for line in io.lines(args[4]) do loads[#loads + 1] = line end
  end
end

function request()
  sent = sent + 1
  local meter, hour = sent % meters, math.max(0, math.floor(sent / meters))
  if route == "empty" then return constant end
  if route == "forecast" then return wrk.format("GET", "/forecast?series=m" .. meter) end
  local body = string.format(
    '{"series": "m%d", "timestamp": "%s", "load": %s, "features": {"temperature": %s}}',
    meter, os.date("!%Y-%m-%dT%H:%M:%SZ", start + 3600 * hour), loads[hour + 1]:match("(%S+) (%S+)"))
  return wrk.format("POST", "/update", { ["Content-Type"] = "application/json" }, body)
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format('{"requests": %d, "rate": %f, "p50": %f, "p99": %f, "errors": %d}',
    summary.requests, 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, errors))
end
