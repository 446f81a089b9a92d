-- Each member of the team holds the choice, so that it stays with them if they part.
local ledger = require('ledger')
local store = require('store')
local window = require('window')

local given = store.inputs('exercise student submission')

for _, member in ipairs(window.team(given.exercise, given.student)) do
  redis.call('HSET', store.key('choices', given.exercise), member, string.format('%d %s', store.now, given.submission))
end
ledger.record('choice', {student = given.student, exercise = given.exercise}, '{}', {submission = given.submission})
