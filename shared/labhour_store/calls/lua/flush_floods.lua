local refusals = require('refusals')

refusals.flush('+inf')
