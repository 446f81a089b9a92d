-- uses: tally refusals

flush_floods('+inf')
