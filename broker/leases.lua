-- The path leases of one scope, and the line of those who wait for one.
--
--   KEYS[1]  stamp     string  the version in SQL that the other keys mirror, and which exist
--   KEYS[2]  held      index   leases; an owner is a task
--   KEYS[3]  reserved  index   reservations; an owner is a run
--   KEYS[4]  line      index   requests that wait, by ticket: lower is older
--   KEYS[5]  wants     hash    each owner in the line -> its request, as JSON
--   ARGV[1]  the call, as JSON
--
-- An index is a sorted set of "stem \0 ticket \0 owner \0 run", where the stem of a/b is /a/b/.
-- All that lies below a path is then one range, and the oldest entry at a path comes first, so
-- no call reads an entry that does not overlap it.

local STAMP, HELD, RESERVED, LINE, WANTS = unpack(KEYS)
local call = cjson.decode(ARGV[1])

local function stem_of(path)
  return path == '.' and '/' or '/' .. path .. '/'
end

local function member(path, request)
  return table.concat(
    {stem_of(path), string.format('%016d', request.ticket), request.owner, request.run}, '\0')
end

local function parse(text)
  local stem, ticket, owner, run = string.match(text, '^(%Z+)%z(%d+)%z(%Z+)%z(%Z+)$')
  local path = stem == '/' and '.' or string.sub(stem, 2, -2)
  return {stem = stem, path = path, ticket = tonumber(ticket), owner = owner, run = run}
end

-- Calls `visit` on the entries that overlap `paths` until it returns true, and returns that entry.
-- Unless `every` is set, it sees only the oldest entry at each path.
local function find(index, paths, visit, every)
  local function scan(from, to, wanted)
    while true do
      local text = redis.call('ZRANGEBYLEX', index, from, to, 'LIMIT', 0, 1)[1]
      if not text then return nil end
      local entry = parse(text)
      entry.wanted = wanted
      if visit(entry) then return entry end
      from = every and '(' .. text or '[' .. entry.stem .. '\1'
    end
  end

  if redis.call('EXISTS', index) == 0 then return nil end
  for _, path in ipairs(paths) do
    local stem = stem_of(path)
    for slash in string.gmatch(string.sub(stem, 1, -2), '()/') do
      local above = string.sub(stem, 1, slash)
      local entry = scan('[' .. above .. '\0', '(' .. above .. '\1', path)
      if entry then return entry end
    end
    local entry = scan('[' .. stem, '(' .. stem .. '\255', path)
    if entry then return entry end
  end
end

local function obstacle(request, bypass)
  local paths = request.paths
  local entry = find(RESERVED, paths, function(e) return e.run ~= request.run end)
  if entry then return entry, 'reserved' end
  entry = find(HELD, paths, function(e) return e.owner ~= request.owner end)
  if entry then return entry, 'held' end
  entry = not bypass and find(LINE, paths, function(e) return e.ticket < request.ticket end)
  if entry then return entry, 'line' end
end

local function mark(command, index, request, owner)
  local holder = {ticket = index == LINE and request.ticket or 0, owner = owner, run = request.run}
  for _, path in ipairs(request.paths) do
    if command == 'ZADD' then
      redis.call('ZADD', index, 0, member(path, holder))
    else
      redis.call('ZREM', index, member(path, holder))
    end
  end
end

local function join(request)
  mark('ZADD', LINE, request, request.owner)
  redis.call('HSET', WANTS, request.owner, cjson.encode(request))
end

-- Paths that this call has given up. Only those who wait for them can have moved forward.
local freed = {}

local function free(paths)
  for _, path in ipairs(paths) do table.insert(freed, path) end
end

local function leave(owner)
  local stored = redis.call('HGET', WANTS, owner)
  if not stored then return {} end
  local request = cjson.decode(stored)
  mark('ZREM', LINE, request, owner)
  redis.call('HDEL', WANTS, owner)
  return request.paths
end

-- The waiters that could be granted now. No two overlap, as the older would bar the younger.
local function woken()
  local seen, owners = {}, {}
  find(LINE, freed, function(entry)
    if seen[entry.owner] then return end
    seen[entry.owner] = true
    if not obstacle(cjson.decode(redis.call('HGET', WANTS, entry.owner))) then
      table.insert(owners, entry.owner)
    end
  end)
  return owners
end

-- Other runs' waiters lose their place to a reservation, or they would bar its own tasks forever.
local function reserve(request)
  local evicted = {}
  mark('ZADD', RESERVED, request, request.run)
  find(LINE, request.paths, function(entry)
    if entry.run ~= request.run then
      table.insert(evicted, entry.owner)
      free(leave(entry.owner))
    end
  end, true)
  return evicted
end

local operations = {}

function operations.ask()
  local request, reply = call.request, {}
  local entry, index = obstacle(request, call.manner == 'bypass')
  if entry then
    reply.obstacle = {
      index = index, owner = entry.owner, run = entry.run, path = entry.path, wanted = entry.wanted}
  end
  if not entry and call.manner ~= 'queue' then
    leave(request.owner)
    if call.hold then mark('ZADD', HELD, request, request.owner) end
    if call.reserve then reply.evicted = reserve(request) end
  elseif index == 'reserved' then
    free(leave(request.owner))
  elseif call.manner ~= 'bypass' then
    join(request)
  end
  return reply
end

function operations.drop()
  local request = call.request
  if call.index == 'line' then
    free(leave(request.owner))
  else
    mark('ZREM', call.index == 'held' and HELD or RESERVED, request, request.owner)
    free(request.paths)
  end
  return {}
end

function operations.load()
  redis.call('DEL', HELD, RESERVED, LINE, WANTS)
  for _, request in ipairs(call.held) do mark('ZADD', HELD, request, request.owner) end
  for _, request in ipairs(call.reserved) do mark('ZADD', RESERVED, request, request.owner) end
  for _, request in ipairs(call.line) do join(request) end
  return {}
end

-- Redis may evict any one key. The stamp says which there were, so that this is noticed.
local function stamped(version)
  for _, key in ipairs({HELD, RESERVED, LINE, WANTS}) do
    version = version .. ' ' .. redis.call('EXISTS', key)
  end
  return version
end

if call.operation ~= 'load' and redis.call('GET', STAMP) ~= stamped(call.expected) then
  return nil
end
-- A script that fails is not rolled back. With no stamp meanwhile, that forces a rebuild.
redis.call('DEL', STAMP)
local reply = operations[call.operation]()
reply.woken = woken()
redis.call('SET', STAMP, stamped(call.stamp))
return cjson.encode(reply)
