-- Runs the scripts of calls that coincide, in order. They share the making of their modules, the clock, and
-- whatever a module has `remembered`. ARGV is this script's SHA-1, then three values for each: its name, and
-- its own two arguments. One that fails has an error in its place among the replies, and stops no other.

local scripts = {
  screen = include('screen'), admit = include('admit'), settle = include('settle'),
  withdraw = include('withdraw'), defer = include('defer'), reap = include('reap'),
}
local asked, replies = ARGV, {}

-- Worded as Redis words the error of a whole script. A script has no `debug`, but `error` names the line.
local function placed(fault)
  local line
  for level = 3, 5 do line = line or string.match(select(2, pcall(error, '', level)), ':(%d+):') end
  local cause = type(fault) == 'table' and fault.err or tostring(fault)
  return {err = cause .. ' script: ' .. asked[1] .. ', on @user_script:' .. (line or 1)}
end

for at = 2, #asked, 3 do
  ARGV = {asked[at + 1], asked[at + 2]}
  local _, reply = xpcall(scripts[asked[at]], placed)
  replies[#replies + 1] = reply or false
end
return replies
