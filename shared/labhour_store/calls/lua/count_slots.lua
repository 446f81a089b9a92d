local slots = require('slots')

return {slots.totals()}
